#include "source/sqlite/rowid_matcher.h"

#include <fmt/core.h>

#include <algorithm>

#include "plan/names.h"
#include "plan/plan_lookup.h"
#include "sink/table.h"
#include "sink/widening.h"
#include "source/sqlite/source_rows.h"
#include "values/convert.h"

namespace pgsink {
namespace {

constexpr size_t kRowsAtOnce = 5000;

// The rowid, then the declared key. Empty if a part of that is not replicated.
std::vector<size_t> matched_columns(const TablePlan& plan) {
  std::vector<size_t> columns = plan.key;
  for (const std::string& name : plan.source.primary_key) {
    const std::optional<size_t> column = column_index(plan, name);
    if (!column) return {};
    columns.push_back(*column);
  }
  return columns;
}

}  // namespace

void match_rowids(Snapshot& snapshot, const Target& target, const TablePlan& plan) {
  if (!column_index(plan, ColumnPlan::Origin::Rowid) || plan.source.primary_key.empty()) return;
  const std::vector<size_t> columns = matched_columns(plan);
  std::optional<Relation> relation = target.find(plan.name);
  const auto is_present = [&](const ColumnPlan& column) { return relation->column(column.name); };
  if (columns.empty() || !relation || !std::ranges::all_of(plan.columns, is_present)) return;
  const TargetTable table(target.settings(), plan, std::move(*relation));
  const std::string& name = table.relation().name;
  std::string condition = fmt::format("t.{} < {}", kRowidColumn, kFirstRealRowid);
  if (!table.query(fmt::format("SELECT FROM {} t WHERE {} AND", name, condition), "LIMIT 1")
           .finds_row()) {
    return;
  }

  std::vector<uint32_t> types;
  for (const size_t column : columns) {
    if (!types.empty())
      condition += fmt::format(" AND t.{} = r.c{}", table.quoted(column), types.size());
    types.push_back(type_oid(table.type(column).form()));
  }
  Rows keys(types);
  const auto write = [&] {
    table.relation()
        .query(fmt::format("UPDATE {} t SET {} = r.c0 FROM pgsink_rows r WHERE {} AND {}", name,
                           kRowidColumn, condition, table.instance_condition()))
        .text(target.settings().instance)
        .rows(keys.all())
        .run();
    keys.clear();
  };
  SourceRows source(snapshot, plan, SourceRows::By::Range);
  for (source.seek({}); source.next();) {
    const size_t row = keys.add();
    for (size_t part = 0; part < columns.size(); ++part) {
      const size_t column = columns[part];
      const Converted value = convert(source.values[column], table.type(column).form(), keys.arena,
                                      plan.columns[column].time_format);
      keys.set(row, part, value.datum, value.is_null);
    }
    if (keys.size() == kRowsAtOnce) write();
  }
  write();
}

}  // namespace pgsink
