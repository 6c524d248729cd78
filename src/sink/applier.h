#pragma once

#include <set>
#include <unordered_set>
#include <vector>

#include "rows/locator.h"
#include "sink/quarantine.h"
#include "sink/table_rows.h"
#include "sink/verdict.h"

namespace pgsink {

// Archived rows that only the very same source row may overwrite.
struct ArchiveGuard {
  RowidSpan rowids;
  std::vector<size_t> immutable_columns;  // none: no guard
};

// Thrown where a write would break the guard.
class ArchiveConflict : public Error {
 public:
  ArchiveConflict(const std::string& table, int64_t id);
};

// Makes the target table agree with batches of source rows, and writes no row that already does.
class Applier {
 public:
  // Without a quarantine it is a dry run, which only counts.
  Applier(const TargetTable& table, TableRows& rows, Quarantine* quarantine)
      : table_(table), rows_(rows), quarantine_(quarantine) {}

  enum class Round {
    First,
    Again,  // the rows have been counted, and checked for collisions
  };

  // `adapted` says that the values have the table's real types already. With `load`, the rows must
  // all be known to be absent, and are inserted through it.
  void apply(Batch& batch, Round round, bool adapted = false, FirstLoad* load = nullptr);

  // Starts a read of the whole table.
  void forget_rows();
  // Whether that read met an odd key that converts to these values, which are in key order.
  bool has_met_key(std::span<const Datum> key) const;
  int64_t unmarked_rows_met() const { return unmarked_rows_met_; }

  ArchiveGuard guard;
  // Writes without a quarantine: a row that the table rejects is an error.
  bool all_or_nothing = false;
  Tally tally;
  // Refused after they were read, so that they must be read again to be tried or quarantined.
  std::vector<Locator> retries;
  // Why a stored row could not be deleted, where no source key would find it again.
  std::optional<Error> stuck_delete;

 private:
  uint64_t key_hash(std::span<const Datum> key) const;
  void refuse_collisions(Batch& batch);
  void insert_likely_new(Batch& batch);
  void compare(Batch& batch);
  void compare_row(const Batch& batch, uint32_t row, RowView stored);
  void decide(const RowFacts& facts, Verdict& verdict, Round round);
  std::optional<StoreError> try_writing(Batch& batch, Picks rows, const Body& writes);
  void write(Batch& batch, Picks rows, FirstLoad* load);
  void write_all(Batch& batch, Picks rows, FirstLoad* load);
  const bool* columns_to_keep(Batch& batch, uint32_t row);
  std::vector<size_t> columns_to_update(const RowFacts& facts, const Verdict& verdict);
  void settle(RowFacts& facts, const Verdict& verdict);

  const TargetTable& table_;
  TableRows& rows_;
  Quarantine* quarantine_;
  std::vector<Verdict> verdicts_;
  std::vector<size_t> compared_;  // the columns that must be the same
  std::unordered_set<uint64_t> odd_keys_met_;
  int64_t unmarked_rows_met_ = 0;
  bool guessed_wrong_ = false;
  std::set<std::vector<size_t>> update_shapes_;
};

}  // namespace pgsink
