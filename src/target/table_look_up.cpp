// Finds the stored rows that have given keys, by the cheapest way that their order allows.
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/join.h"
#include "base/quote.h"
#include "target/table.h"

namespace pgsink {
namespace {

constexpr size_t kFewRows = 64;
// A range also returns archived rows that lie between the keys, so it must be mostly wanted.
constexpr uint64_t kWidestRangePerRow = 4;

void require_types(RowView stored, const Rows& rows) {
  if (!std::equal(rows.types().begin(), rows.types().end(), stored.types)) RowView::throw_retyped();
}

std::string column_list(const TablePlan& plan) {
  return join(plan.columns, ", ", [](const ColumnPlan& column) { return quote_name(column.name); });
}

}  // namespace

void TargetTable::look_up(const Rows& rows, Picks picks, const Found& receiver) const {
  if (picks.empty() || look_up_range(rows, picks, receiver)) return;
  if (picks.size() <= kFewRows || !can_scan_by_place()) return look_up_each(rows, picks, receiver);
  look_up_each(rows, look_up_between(rows, picks, receiver), receiver);
}

bool TargetTable::can_scan_by_place() const {
  return plan_.key.size() == 1 && !relation_.has_children &&
         relation_.query("SELECT WHERE has_table_privilege($1::oid, 'SELECT')")
             .integer(relation_.oid)
             .finds_row();
}

// Rows that were loaded together still lie together, so most lie between the first and the last.
// Returns those that do not.
std::vector<uint32_t> TargetTable::look_up_between(const Rows& rows, Picks picks,
                                                   const Found& receiver) const {
  const size_t key = plan_.key[0];
  std::unordered_map<std::string_view, uint32_t> by_key(picks.size());
  for (const uint32_t pick : picks) by_key.emplace(type(key).bytes(rows[pick].values[key]), pick);
  std::vector<bool> found(rows.size());
  const auto place_of = [&](std::string_view parameter) {
    return fmt::format("(SELECT ctid FROM {} WHERE {} = {} AND {})", relation_.name, key_list(),
                       parameter, instance_condition_);
  };
  query(fmt::format(
            "SELECT * FROM (SELECT {} FROM {} WHERE ctid BETWEEN {} AND {} LIMIT $4) near WHERE",
            column_list(plan_), relation_.name, place_of("$2"), place_of("$3")))
      .datum(type(key).oid(), rows[picks.front()].values[key])
      .datum(type(key).oid(), rows[picks.back()].values[key])
      .integer(static_cast<int64_t>(picks.size() + picks.size() / 4))
      .run([&](RowView row) {
        require_types(row, rows);
        const auto wanted = by_key.find(type(key).bytes(row.values[key]));
        if (wanted == by_key.end()) return;
        found[wanted->second] = true;
        receiver(wanted->second, row);
      });
  std::vector<uint32_t> elsewhere;
  std::ranges::copy_if(picks, std::back_inserter(elsewhere),
                       [&](uint32_t pick) { return !found[pick]; });
  return elsewhere;
}

void TargetTable::look_up_each(const Rows& rows, Picks picks, const Found& receiver) const {
  if (picks.empty()) return;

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
bool TargetTable::look_up_range(const Rows& rows, Picks picks, const Found& receiver) const {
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
