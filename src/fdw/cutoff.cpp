#include "fdw/cutoff.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quote.h"
#include "values/convert.h"

namespace pgsink::scan {
namespace {

constexpr size_t kMostRows = 10'000;
// Other filters drop part of the sample.
constexpr size_t kSampleFactor = 16;

// The end of the column's index or else of the table, as times and ids tend to grow with the rowid.
void append_likely_rowids(SqlQuery& query, const Filters& filters, Table& table,
                          const ScanRequest& request) {
  const auto& [by, rows] = *request.top;
  const std::string& column = request.columns[by.column].source_name;
  const Index* index = table.index_on(column);
  query.append(fmt::format("SELECT {} FROM {}", table.sql_rowid(), table.sql_name()));
  std::string order = table.sql_rowid();
  size_t sample = rows * kSampleFactor;
  if (index != nullptr) {
    query.append(fmt::format(" INDEXED BY {} WHERE {} IS NOT NULL", quote_name(index->name),
                             quote_name(column)));
    for (const ColumnFilter& filter : filters) {
      if (filter.column == by.column) query.where_kept(column, filter);
    }
    order = quote_name(column) + " COLLATE " + index->columns.front().collation;
    if (filters.empty()) sample = 2 * rows + kSampleFactor;
  }
  query.append(
      fmt::format(" ORDER BY {} {} LIMIT {}", order, by.descending ? "DESC" : "ASC", sample));
}

std::vector<int64_t> sample_keys(const Filters& filters, Table& table, const ScanRequest& request,
                                 QueryRunner& runner) {
  const ScanColumn& column = request.columns[request.top->by.column];
  SqlQuery query(fmt::format("SELECT {} FROM {} NOT INDEXED", quote_name(column.source_name),
                             table.sql_name()));
  query.where().append(table.sql_rowid()).append(" IN (");
  append_likely_rowids(query, filters, table, request);
  query.append(")").where_kept(request, filters);

  std::vector<int64_t> keys;
  Arena unused;
  for (Statement& sample = runner.start(query); sample.step();) {
    const Converted value = convert(sample.column(0), column.type, unused, column.time_format);
    if (!value.is_null) keys.push_back(key_of(value.datum, column.type).number);
  }
  return keys;
}

}  // namespace

bool add_cutoff(Filters& filters, Table& table, const ScanRequest& request, QueryRunner& runner) {
  const auto& [by, rows] = *request.top;
  if (rows == 0 || rows > kMostRows) return false;
  std::vector<int64_t> keys = sample_keys(filters, table, request, runner);
  if (keys.size() < rows) return false;
  std::sort(keys.begin(), keys.end());
  const Key cutoff{keys[by.descending ? keys.size() - rows : rows - 1]};
  const ScanTest test = by.descending ? SCAN_GREATER_EQUAL : SCAN_LESS_EQUAL;
  add_condition(filters, request, by.column, {test, {cutoff}, by.nulls_first});
  return true;
}

}  // namespace pgsink::scan
