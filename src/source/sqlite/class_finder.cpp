#include "source/sqlite/class_finder.h"

#include <fmt/core.h>

#include <utility>

#include "base/join.h"
#include "base/quote.h"
#include "plan/plan_lookup.h"
#include "rows/key.h"
#include "sink/table_contents.h"
#include "source/sqlite/table_copier.h"
#include "values/time.h"

namespace pgsink {
namespace {

constexpr size_t kMostParentKeys = 5000;

std::vector<std::string> all_keys(Statement& rows, const TablePlan& plan) {
  std::vector<std::string> keys;
  while (rows.step()) keys.push_back(key_of(rows, plan));
  return keys;
}

// A cursor that cannot be parsed is passed over.
std::vector<std::string> keys_moved_since(Snapshot& snapshot, const TablePlan& plan,
                                          int64_t last_rowid, int64_t since) {
  // Text that starts with a date two days earlier is earlier at any offset, and need not be parsed.
  const std::string test =
      fmt::format(fmt::runtime(plan.cursor_is_time
                                   ? "+{0} NOT BETWEEN '2000-' AND ?3 AND pgsink_instant({0}) >= ?2"
                                   : "{0} >= ?2"),
                  quote_name(plan.cursor));
  Statement rows(snapshot, fmt::format("SELECT {} FROM {} WHERE {} <= ?1 AND {}", key_sql(plan),
                                       table_sql(plan), quote_name(plan.source.rowid_name), test));
  rows.bind(1, last_rowid).bind(2, since);
  if (plan.cursor_is_time) {
    const Instant earlier = std::max<Instant>(since, 0) - 2 * kMicrosPerDay;
    rows.bind(3, RawValue::of_text(format_date(earlier)));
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

// The source would not name the row that has finished since the last pass, so the target is asked.
std::vector<std::string> unsettled_keys(const TargetTable& table) {
  std::vector<std::string> keys;
  const size_t parts = table.plan().key.size();
  each_key(table, WhichRows::Unsettled, [&](RowView row) {
    keys.push_back(plain_key(table, {row.values + parts, parts}));
  });
  return keys;
}

// Only AUTOINCREMENT rowids are never reused, and kept by a VACUUM.
bool last_rowid_holds(Snapshot& snapshot, const TablePlan& plan, const TableState& state) {
  if (!state.last_rowid || plan.source.autoincrement) return true;
  const std::optional<RowPosition> row = last_row(snapshot, plan, state.last_rowid);
  return row && row->rowid == state.last_rowid && row->key == state.last_key;
}

}  // namespace

std::unique_ptr<ClassFinder> ClassFinder::create(Snapshot& snapshot, const TargetTable& table,
                                                 const TableState& state,
                                                 std::chrono::microseconds overlap,
                                                 const ClassFinder* parent) {
  const TablePlan& plan = table.plan();
  if (plan.table_class == TableClass::Snapshot || plan.source.rowid_name.empty() ||
      state.odd_keys || state.loading || !last_rowid_holds(snapshot, plan, state)) {
    return nullptr;
  }
  std::optional<int64_t> first_new_rowid;
  if (const auto last = last_row(snapshot, plan); last && last->rowid > state.last_rowid) {
    first_new_rowid = state.last_rowid ? *state.last_rowid + 1 : RowidSpan().lowest();
  }

  std::vector<std::string> keys;
  if (!state.last_rowid || plan.table_class == TableClass::AppendOnly) {
    // There is no old row to look at.
  } else if (plan.table_class == TableClass::Mutable) {
    if (!state.watermark) return nullptr;
    const int64_t since = *state.watermark - (plan.cursor_is_time ? overlap.count() : 0);
    keys = keys_moved_since(snapshot, plan, *state.last_rowid, since);
  } else if (plan.table_class == TableClass::OpenRow) {
    // The target lacks an open row that a filter keeps out. And a mirrored table may be refreshed
    // by deleting its rows and inserting them under new keys.
    if (!plan.filters.empty() || (plan.deletes == Deletes::Mirror && first_new_rowid))
      return nullptr;
    keys = unsettled_keys(table);
  } else {
    if (parent == nullptr || parent->keys_.size() > kMostParentKeys) return nullptr;
    const auto link = column_index(parent->plan_, plan.parent.value().parent_column);
    if (!link || parent->plan_.key != std::vector{*link}) return nullptr;
    keys = keys_under_parents(snapshot, plan, parent->keys_);
  }
  return std::unique_ptr<ClassFinder>(new ClassFinder(plan, std::move(keys), first_new_rowid));
}

std::vector<Locator> ClassFinder::next_rows() {
  std::vector<Locator> rows;
  if (std::exchange(gave_keys_, true)) return rows;
  for (const std::string& key : keys_) rows.push_back({key});
  return rows;
}

}  // namespace pgsink
