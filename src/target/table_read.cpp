#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "base/quote.h"
#include "target/layout.h"
#include "target/table.h"

namespace pgsink {
namespace {

// A range also returns archived rows that lie between the keys, so it must be mostly wanted.
constexpr uint64_t kWidestRangePerRow = 4;

void require_types(RowView stored, const Rows& rows) {
  if (!std::equal(rows.types().begin(), rows.types().end(), stored.types)) RowView::throw_retyped();
}

std::string column_list(const TablePlan& plan) {
  return join(plan.columns, ", ", [](const ColumnPlan& column) { return quote_name(column.name); });
}

}  // namespace

bool TargetTable::is_empty() const {
  return !query(fmt::format("SELECT FROM {} WHERE", relation_.name), "LIMIT 1").finds_row();
}

int64_t TargetTable::count_unmarked() const {
  int64_t count = 0;
  query(fmt::format("SELECT count(*) FROM {} WHERE {} AND", relation_.name, unmarked()))
      .run([&](RowView row) { count = row.integer(0); });
  return count;
}

std::optional<int64_t> TargetTable::highest_key() const {
  std::optional<int64_t> highest;
  query(fmt::format("SELECT {}::bigint FROM {} t WHERE", key_list(), relation_.name),
        fmt::format("ORDER BY t.{} DESC LIMIT 1", key_list()))
      .run([&](RowView row) { highest = row.integer(0); });
  return highest;
}

void TargetTable::each_key(Which which, const host::Query::Receiver& receiver) const {
  const std::string in_utf8 = join(plan_.key, ", ", [&](size_t column) {
    const bool recoded = type(column).form() == Type::Text && !host::session().utf8;
    return recoded ? fmt::format("convert_to({}, 'UTF8')", quoted(column)) : quoted(column);
  });
  query(fmt::format("SELECT {}, {} FROM {} WHERE {} AND {} AND", key_list(), in_utf8,
                    relation_.name, which == Which::Unsettled ? unsettled_condition(plan_) : "true",
                    unmarked()))
      .run([&](RowView row) {
        for (size_t part = 0; part < plan_.key.size(); ++part)
          row.require_type(part, type(plan_.key[part]).oid());
        receiver(row);
      });
}

void TargetTable::look_up(const Rows& rows, Picks picks,
                          const std::function<void(uint32_t, RowView)>& receiver) const {
  if (picks.empty() || look_up_range(rows, picks, receiver)) return;

  std::vector<uint32_t> types = {type_oid(Type::Int8)};
  std::string same_key;
  for (const size_t column : plan_.key) {
    same_key += fmt::format("t.{} = k.c{} AND ", quoted(column), types.size());
    types.push_back(type(column).oid());
  }
  Rows keys(types);
  for (const uint32_t pick : picks) {
    const size_t row = keys.add();
    keys.set(row, 0, pick);
    for (size_t part = 0; part < plan_.key.size(); ++part) {
      keys.set(row, part + 1, rows[pick].values[plan_.key[part]]);
    }
  }
  // OFFSET 0 fixes the join order, whatever the statistics say.
  query(
      fmt::format("SELECT found.*, k.c0 FROM pgsink_rows k, LATERAL (SELECT {} FROM {} t WHERE {}",
                  column_list(plan_), relation_.name, same_key),
      "OFFSET 0) found")
      .rows(keys.all())
      .run([&](RowView row) {
        require_types(row, rows);
        receiver(static_cast<uint32_t>(row.integer(rows.width())), row);
      });
}

// One index scan serves a run of ascending integer keys.
bool TargetTable::look_up_range(const Rows& rows, Picks picks,
                                const std::function<void(uint32_t, RowView)>& receiver) const {
  const size_t key = plan_.key[0];
  if (plan_.key.size() != 1 || type(key).form() != Type::Int8) return false;
  const auto key_of = [&](uint32_t pick) { return rows[pick].integer(key); };
  const int64_t low = key_of(picks.front());
  const int64_t high = key_of(picks.back());
  if (!std::ranges::is_sorted(picks, {}, key_of) ||
      static_cast<uint64_t>(high) - static_cast<uint64_t>(low) >
          picks.size() * kWidestRangePerRow) {
    return false;
  }
  auto next = picks.begin();
  query(fmt::format("SELECT {} FROM {} WHERE {} BETWEEN $2 AND $3 AND", column_list(plan_),
                    relation_.name, key_list()),
        "ORDER BY " + key_list())
      .integer(low)
      .integer(high)
      .run([&](RowView row) {
        require_types(row, rows);
        while (key_of(*next) < row.integer(key)) ++next;
        if (key_of(*next) == row.integer(key)) receiver(*next, row);
      });
  return true;
}

}  // namespace pgsink
