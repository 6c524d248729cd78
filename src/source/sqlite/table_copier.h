#pragma once

#include <memory>

#include "sink/applier.h"
#include "sink/quarantine.h"
#include "sink/rejected_rows.h"
#include "source/request.h"
#include "source/sqlite/finder.h"
#include "source/sqlite/row_reader.h"

namespace pgsink {

// What every table of one pass shares.
struct PassContext {
  const Target& target;
  const PassRequest& request;
  Snapshot& snapshot;
  // The index builds of tables that were just loaded, which nothing may read until they are done.
  DeferredWork& index_builds;
};

// Reads rows of one source table and makes the target table agree with them. Which rows those are
// is for its caller to say.
class TableCopier {
 public:
  // Sees each batch once it has been applied.
  using Observer = std::function<void(const Batch&)>;

  TableCopier(const PassContext& context, const TablePlan& plan, Relation relation);
  TableCopier(const TableCopier&) = delete;
  TableCopier& operator=(const TableCopier&) = delete;

  const TargetTable& table() const { return table_; }
  Applier& applier() { return applier_; }
  const Tally& tally() const { return applier_.tally; }
  Quarantine& quarantine() { return quarantine_; }
  Instant now() const { return shape_.now; }
  bool is_keyed_by_rowid() const;
  std::optional<int64_t> estimated_rows() const;
  // What all reads since the last sweep began have met.
  const ReadSummary& summary() const { return summary_; }

  // Sends the look-ups that copy_rows() and copy_new_rows() would wait for, if they are few.
  void expect_rows(std::vector<Locator> rows, std::optional<int64_t> first_new);
  void copy_rows(std::vector<Locator> rows, const Observer& observer);
  // Copies the rows from `first` on, which the target most likely lacks.
  void copy_new_rows(int64_t first, Finder& finder, Finder::Deadline deadline,
                     const Observer& observer);
  // Compares every row on both sides, or loads an empty table. A `finder` of a new page map goes
  // along with the scan. A load may end at the deadline. Returns whether a key was refused.
  bool sweep(Finder* finder, Finder::Deadline deadline);

  // How RejectedRows reads this table's rows again.
  RetryTable for_retries(const std::function<void(const std::vector<Locator>&)>& before_read);

 private:
  uint64_t most_rows_from(int64_t first) const;
  Selection scan_from(std::optional<int64_t> first, Finder* finder,
                      Finder::Deadline deadline) const;
  void copy(const Selection& selection, FirstLoad* load, const Observer& observer);
  bool may_postpone_indexes(std::optional<int64_t> rows) const;
  void remove_extra_rows(Round round);

  const PassContext& context_;
  const TablePlan& plan_;
  TargetTable table_;
  std::unique_ptr<TableRows> rows_;
  RowShape shape_;
  Quarantine quarantine_;
  Applier applier_;
  ReadSummary summary_;
  mutable std::optional<std::optional<int64_t>> estimate_;  // once it has been asked for
  std::unordered_set<uint64_t> odd_keys_read_;
};

// Rebuilds the source's key from the second half of a row that each_key() passes. The key must be
// plain (see rows/key.h).
std::string plain_key(const TargetTable& table, std::span<const Datum> values);

}  // namespace pgsink
