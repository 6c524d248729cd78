#include "sink/look_up.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/join.h"
#include "base/quote.h"
#include "sink/citus.h"

namespace pgsink {
namespace {

constexpr size_t kFewRows = 64;
// A range also returns archived rows that lie between the keys, so it must be mostly wanted.
constexpr uint64_t kWidestRangePerRow = 4;

void require_types(RowView stored, const TargetTable& table) {
  for (size_t column = 0; column < table.plan().columns.size(); ++column) {
    require_type(stored, column, table.type(column));
  }
}

// Tells which picked row has a stored row's key: most often, the one after the last.
class KeyFinder {
 public:
  KeyFinder(const Rows& rows, Picks picks, size_t key, const ColumnType& type)
      : rows_(rows), picks_(picks), key_(key), type_(type) {}

  const uint32_t* find(RowView stored) {
    if (next_ < picks_.size() && type_.same(rows_[picks_[next_]], stored, key_))
      return &picks_[next_++];
    if (by_key_.empty()) {
      for (size_t n = 0; n < picks_.size(); ++n) {
        by_key_.emplace(type_.bytes(rows_[picks_[n]].values[key_]), n);
      }
    }
    const auto found = by_key_.find(type_.bytes(stored.values[key_]));
    if (found == by_key_.end()) return nullptr;
    next_ = found->second + 1;
    return &picks_[found->second];
  }

 private:
  const Rows& rows_;
  Picks picks_;
  size_t key_;
  const ColumnType& type_;
  size_t next_ = 0;
  std::unordered_map<std::string_view, size_t> by_key_;  // filled at the first miss
};

bool can_scan_by_place(const TargetTable& table) {
  return table.plan().key.size() == 1 && !table.relation().has_children &&
         !table.relation().distributed &&
         table.relation()
             .query("SELECT WHERE has_table_privilege($1::oid, 'SELECT')")
             .integer(table.relation().oid)
             .finds_row();
}

// Rows that were loaded together still lie together, so most lie between the first and the last.
// Returns those that do not.
std::vector<uint32_t> look_up_between(const TargetTable& table, const Rows& rows, Picks picks,
                                      const TableRows::Found& receiver) {
  const size_t key = table.plan().key[0];
  KeyFinder finder(rows, picks, key, table.type(key));
  std::vector<bool> found(rows.size());
  const auto place_of = [&](std::string_view parameter) {
    return fmt::format("(SELECT ctid FROM {} WHERE {} = {} AND {})", table.relation().name,
                       table.key_list(), parameter, table.instance_condition());
  };
  table
      .query(fmt::format(
          "SELECT * FROM (SELECT {} FROM {} WHERE ctid BETWEEN {} AND {} LIMIT $4) near WHERE",
          column_list(table.plan()), table.relation().name, place_of("$2"), place_of("$3")))
      .datum(table.type(key).oid(), rows[picks.front()].values[key])
      .datum(table.type(key).oid(), rows[picks.back()].values[key])
      .integer(static_cast<int64_t>(picks.size() + picks.size() / 4))
      .run([&](RowView row) {
        require_types(row, table);
        const uint32_t* pick = finder.find(row);
        if (pick == nullptr) return;
        found[*pick] = true;
        receiver(*pick, row);
      });
  std::vector<uint32_t> elsewhere;
  std::ranges::copy_if(picks, std::back_inserter(elsewhere),
                       [&](uint32_t pick) { return !found[pick]; });
  return elsewhere;
}

// One index scan serves a run of ascending integer keys.
bool look_up_range(const TargetTable& table, const Rows& rows, Picks picks,
                   const TableRows::Found& receiver) {
  const size_t key = table.plan().key[0];
  if (table.plan().key.size() != 1 || table.type(key).form() != Type::Int8) return false;
  const auto key_of = [&](uint32_t pick) { return rows[pick].integer(key); };
  const int64_t low = key_of(picks.front());
  const int64_t high = key_of(picks.back());
  if (!std::ranges::is_sorted(picks, {}, key_of) ||
      static_cast<uint64_t>(high) - static_cast<uint64_t>(low) >
          picks.size() * kWidestRangePerRow) {
    return false;
  }
  auto next = picks.begin();
  table
      .query(fmt::format("SELECT {} FROM {} WHERE {} BETWEEN $2 AND $3 AND",
                         column_list(table.plan()), table.relation().name, table.key_list()),
             "ORDER BY " + table.key_list())
      .integer(low)
      .integer(high)
      .run([&](RowView row) {
        require_types(row, table);
        while (key_of(*next) < row.integer(key)) ++next;
        if (key_of(*next) == row.integer(key)) receiver(*next, row);
      });
  return true;
}

}  // namespace

void require_type(RowView stored, size_t column, const ColumnType& type) {
  // To a remote store, a domain's values from a Citus worker have the base type.
  if (stored.types[column] != type.description().base_oid) stored.require_type(column, type.oid());
}

std::string column_list(const TablePlan& plan) {
  return join(plan.columns, ", ", [](const ColumnPlan& column) { return quote_name(column.name); });
}

void send_look_up(const TargetTable& table, const Rows& rows, Picks picks,
                  TableRows::Found receiver) {
  std::vector<uint32_t> types = {type_oid(Type::Int8)};
  std::string same_key;
  for (const size_t column : table.plan().key) {
    same_key += fmt::format("t.{} = k.c{} AND ", table.quoted(column), types.size());
    types.push_back(table.type(column).oid());
  }
  Rows keys(types);
  for (const uint32_t pick : picks) {
    const size_t row = keys.add();
    keys.set(row, 0, pick);
    for (size_t part = 0; part < table.plan().key.size(); ++part) {
      keys.set(row, part + 1, rows[pick].values[table.plan().key[part]]);
    }
  }
  // OFFSET 0 fixes the join order, whatever the statistics say. Citus allows it within one shard.
  table
      .query(fmt::format(
                 "SELECT found.*, k.c0 FROM pgsink_rows k, LATERAL (SELECT {} FROM {} t WHERE {}",
                 column_list(table.plan()), table.relation().name, same_key),
             is_in_one_shard(table) ? "OFFSET 0) found" : ") found")
      .rows(keys.all())
      .send([&table, found = std::move(receiver)](RowView row) {
        require_types(row, table);
        found(static_cast<uint32_t>(row.integer(table.plan().columns.size())), row);
      });
}

void look_up_rows(const TargetTable& table, const Rows& rows, Picks picks,
                  const TableRows::Found& receiver, bool are_neighbours) {
  std::vector<uint32_t> elsewhere;
  if (are_neighbours && picks.size() > kFewRows && can_scan_by_place(table)) {
    elsewhere = look_up_between(table, rows, picks, receiver);
    picks = elsewhere;
  }
  if (picks.empty() || look_up_range(table, rows, picks, receiver)) return;
  send_look_up(table, rows, picks, receiver);
  store().await_sent();
}

}  // namespace pgsink
