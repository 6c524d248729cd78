#pragma once

#include <unordered_set>
#include <vector>

#include "rows/locator.h"
#include "sink/retention.h"
#include "sink/row_writer.h"
#include "sink/settlement.h"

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
  Applier(const TargetTable& table, TableRows& rows, QuarantineLog* quarantine);

  // `adapted` says that the values have the table's real types already. With `load`, the rows must
  // all be known to be absent, and are inserted through it.
  void apply(Batch& batch, Round round, bool adapted = false, FirstLoad* load = nullptr);
  // One for each row of the last batch.
  const std::vector<Verdict>& verdicts() const { return verdicts_; }

  // Starts a read of the whole table.
  void forget_rows();
  // Whether that read met an odd key that converts to these values, which are in key order.
  bool has_met_key(std::span<const Datum> key) const;
  int64_t unmarked_rows_met() const { return unmarked_rows_met_; }

  const TargetTable& table() const { return table_; }
  TableRows& rows() const { return rows_; }
  RowWriter& writer() { return writer_; }
  // Not in a dry run.
  Settlement& settlement() { return settlement_.value(); }

  ArchiveGuard guard;
  // Writes without a quarantine: a row that the table rejects is an error.
  bool all_or_nothing = false;
  Tally tally;
  int64_t rejected_updates = 0;

 private:
  bool has_expired(const Batch& batch, size_t row) const;
  void refuse_collisions(Batch& batch);
  void insert_likely_new(Batch& batch);
  void compare(Batch& batch);
  void compare_row(const Batch& batch, uint32_t row, RowView stored);
  void decide(const RowFacts& facts, Verdict& verdict, Round round);
  void write(const Writes& writes, Round round);

  const TargetTable& table_;
  TableRows& rows_;
  RowWriter writer_;
  const std::optional<Retention> retention_;
  std::optional<Settlement> settlement_;
  std::vector<Verdict> verdicts_;
  std::vector<size_t> compared_;  // the columns that must be the same
  std::unordered_set<uint64_t> odd_keys_met_;
  int64_t unmarked_rows_met_ = 0;
  bool reads_whole_table_ = false;
  bool guessed_wrong_ = false;
};

}  // namespace pgsink
