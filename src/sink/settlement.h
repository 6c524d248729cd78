#pragma once

#include <span>

#include "sink/locator_queue.h"
#include "sink/quarantine_log.h"
#include "sink/table_rows.h"
#include "sink/verdict.h"

namespace pgsink {

// Brings the quarantine into line with rows that have been applied, and queues those that must be
// read again before they can be tried or recorded.
class Settlement {
 public:
  Settlement(const TargetTable& table, QuarantineLog& log)
      : table_(table), plan_(table.plan()), log_(log) {}

  // Holds back the writes that the target has rejected before, exactly as they are now, which
  // leaves them to the retries. Returns whether it has rejected any of these rows at all.
  bool recall_rejections(Batch& batch, std::span<Verdict> verdicts, Picks picks);

  void settle(Batch& batch, std::span<const Verdict> verdicts, Round round, Tally& tally);

  LocatorQueue queue;
  // Whether a queued row's entry is missing, or no longer says why the row is rejected.
  bool has_unrecorded_rows = false;
  // Set once a swap has failed, which nothing short of writing could have shown.
  bool updates_need_trial = false;

 private:
  QuarantineEntry entry_for(const RowFacts& facts, const Verdict& verdict) const;
  bool concerns_target(const RowFacts& facts, const Verdict& verdict) const;
  int64_t write_hash(Batch& batch, size_t row) const;
  void enqueue(const RowFacts& facts, const Verdict& verdict);

  const TargetTable& table_;
  const TablePlan& plan_;
  QuarantineLog& log_;
};

bool has_rowid_for_key(const TablePlan& plan);

// The row has left the source. Its entry stays if it holds the only copy of a row that the archive
// would keep, or the original bytes of one that the target does keep. Otherwise this returns false,
// and the caller removes it.
bool keep_for_deleted_row(QuarantineLog& log, const StoredEntry& stored,
                          std::string_view source_key, Deletes deletes, bool target_keeps_row);

}  // namespace pgsink
