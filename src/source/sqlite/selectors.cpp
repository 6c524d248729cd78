#include "source/sqlite/selectors.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "base/quote.h"
#include "rows/key.h"

namespace pgsink {
namespace {

std::string key_of(const Statement& row, const TablePlan& plan) {
  std::string key;
  for (size_t part = 0; part < plan.key.size(); ++part) {
    append_key_part(key, row.column(static_cast<int>(part)));
  }
  return key;
}

std::vector<std::string> all_keys(Statement& rows, const TablePlan& plan) {
  std::vector<std::string> keys;
  while (rows.step()) keys.push_back(key_of(rows, plan));
  return keys;
}

}  // namespace

std::optional<RowPosition> row_from_top(Snapshot& snapshot, const TablePlan& plan,
                                        std::optional<int64_t> at_most, int64_t skipped) {
  if (plan.source.rowid_name.empty()) return std::nullopt;
  Statement row(
      snapshot,
      fmt::format("SELECT {0}, {1} FROM {2} WHERE {1} <= ?1 ORDER BY {1} DESC LIMIT 1 OFFSET {3}",
                  key_sql(plan), quote_name(plan.source.rowid_name), table_sql(plan), skipped));
  if (!row.bind(1, RowidSpan{.last = at_most}.highest()).step()) return std::nullopt;
  return RowPosition{row.column(static_cast<int>(plan.key.size())).integer, key_of(row, plan)};
}

std::optional<int64_t> estimate_rows(Snapshot& snapshot, const TablePlan& plan) {
  if (plan.source.rowid_name.empty()) return std::nullopt;
  Statement span(
      snapshot,
      fmt::format(
          "SELECT CAST((SELECT max({0}) FROM {1}) - (SELECT min({0}) FROM {1}) + 1 AS INTEGER)",
          quote_name(plan.source.rowid_name), table_sql(plan)));
  span.step();
  return span.column(0).integer;
}

std::vector<std::string> keys_moved_since(Snapshot& snapshot, const TablePlan& plan,
                                          const RowidSpan& range, int64_t since) {
  // Text that starts with a date two days earlier is earlier at any offset, and need not be parsed.
  const std::string test =
      fmt::format(fmt::runtime(plan.cursor_is_time
                                   ? "+{0} NOT BETWEEN '2000-' AND ?4 AND pgsink_instant({0}) >= ?3"
                                   : "{0} >= ?3"),
                  quote_name(plan.cursor));
  Statement rows(snapshot,
                 fmt::format("SELECT {} FROM {} WHERE {} BETWEEN ?1 AND ?2 AND {}", key_sql(plan),
                             table_sql(plan), quote_name(plan.source.rowid_name), test));
  rows.bind(1, range.lowest()).bind(2, range.highest()).bind(3, since);
  if (plan.cursor_is_time) {
    const Instant earlier = std::max<Instant>(since, 0) - 2 * kMicrosPerDay;
    rows.bind(4,
              RawValue::of_text(format_milliseconds(earlier).substr(0, sizeof "2000-01-01" - 1)));
  }
  return all_keys(rows, plan);
}

std::vector<std::string> keys_under_parents(Snapshot& snapshot, const TablePlan& plan,
                                            const std::vector<std::string>& parent_keys) {
  if (parent_keys.empty()) return {};
  Statement rows(snapshot, fmt::format("SELECT {} FROM {} WHERE {} IN ({})", key_sql(plan),
                                       table_sql(plan), quote_name(plan.parent.value().column),
                                       join(parent_keys, ",", [](const auto&) { return "?"; })));
  int parameter = 0;
  for (const std::string& key : parent_keys) rows.bind(++parameter, key_parts(key).at(0));
  return all_keys(rows, plan);
}

}  // namespace pgsink
