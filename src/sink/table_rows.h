#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "sink/table.h"

namespace pgsink {

// Row numbers within a Rows.
using Picks = std::span<const uint32_t>;

// Fills a table that has never held a row, and leaves its indexes for last. Nothing may read or
// write the table in another way until they are built. A load that is dropped before finish() must
// take its transaction with it.
class FirstLoad {
 public:
  virtual ~FirstLoad() = default;

  virtual void insert(const Rows& rows, Picks picks) = 0;

  // Whether it checks no constraint, and so rejects no row. Its inserts then cannot be undone in
  // part: they must not get a subtransaction of their own, and any error is final.
  virtual bool runs_only_our_code() const = 0;

  // Ends the load, which may change the table's fingerprint. Returns the index build, which must
  // run before the transaction commits. That needs the TargetTable, but not this object.
  [[nodiscard]] virtual Body finish() = 0;
};

// Looks up and writes one instance's rows of a table, in whatever way suits the store. Rows have
// the plan's columns, in the plan's order, with the table's real types and the server's encoding.
class TableRows {
 public:
  // Takes a picked row's number and the stored row that has its key. It must not call the store.
  using Found = std::function<void(uint32_t, RowView)>;

  virtual ~TableRows() = default;

  // `are_neighbours` is a hint that the rows follow one another in the source.
  virtual void look_up(const Rows& rows, Picks picks, const Found& receiver,
                       bool are_neighbours) const = 0;

  // Says that look_up() may soon be asked for these rows. A remote store asks now, without waiting.
  virtual void expect_look_up(const Rows& /*rows*/, Picks /*picks*/) {}

  virtual void insert(const Rows& rows, Picks picks) = 0;

  // Updates and deletes rows by key, in order. Rows that hold only a key are given the instance.
  // Only a direct table in the server takes an update without `kept`. A store that does not wait
  // for its writes counts none as unfound, and throws later where one was.
  virtual PgsinkChanged change(Rows& rows, std::span<const PgsinkChange> changes) = 0;

  // Returns null if the table needs insert(). `keys_ascend` promises that the key is one integer,
  // and that the rows will arrive in its order.
  virtual std::unique_ptr<FirstLoad> begin_load(bool keys_ascend) = 0;
};

Error missed_write(const std::string& table);
// Throws if a trigger, rule or policy has kept a write from `missed` rows.
void require_all_written(const TargetTable& table, uint64_t missed);

}  // namespace pgsink
