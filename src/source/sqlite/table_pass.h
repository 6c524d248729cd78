#pragma once

#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sink/applier.h"
#include "sink/ledger.h"
#include "sink/rejected_rows.h"
#include "sink/table_state.h"
#include "source/request.h"
#include "source/sqlite/lineage.h"
#include "source/sqlite/selectors.h"
#include "source/sqlite/shared_work.h"
#include "source/sqlite/suspects.h"

namespace pgsink {

// What every table of one pass shares.
struct PassContext {
  const Target& target;
  Snapshot& snapshot;
  const PassRequest& request;
  // The index builds of tables that were just loaded, which nothing may read until they are done.
  mutable Chores chores;
  mutable std::optional<std::chrono::steady_clock::time_point> piece_began;

  // The time counts from the first call, so that every piece loads something.
  bool piece_is_over() const {
    const auto now = std::chrono::steady_clock::now();
    if (!piece_began) piece_began = now;
    return request.piece && now > *piece_began + *request.piece;
  }
};

// One table's part in a pass over a SQLite file. Its methods are spread over table_pass.cpp (which
// way to look), table_select.cpp, table_survey.cpp and table_sweep.cpp (one way each).
class TablePass {
 public:
  TablePass(const PassContext& context, const TablePlan& plan, Relation relation, TableState state);
  TablePass(const TablePass&) = delete;
  TablePass& operator=(const TablePass&) = delete;

  const TablePlan& plan() const { return plan_; }
  const Tally& tally() const { return applier_.tally; }

  // Of a table that has to be swept, about how many rows that reads.
  std::optional<int64_t> rows_to_sweep() const;
  bool is_unfinished() const { return must_sweep_ || state_.loading; }
  bool changed_blocks() const { return changed_blocks_; }

  // Nothing where a survey would not serve: the table is trusted to its watermark, or is swept.
  std::optional<TableSurvey> prepare_survey();

  // The scans that the selector of a mutable table needs. They must have run before run().
  std::vector<ReadJob> prepare_scans(bool only_recent);

  struct Hints {
    const TableSurvey* survey = nullptr;
    bool survey_is_older = false;       // than this pass's snapshot
    bool survey_is_under_way = false;   // and new blocks would void it
    const TablePass* parent = nullptr;  // has already run
    // The rows that the previous pass read and left correct. Replaced by those of this pass.
    RowHashes* recent_rows = nullptr;
  };

  // Guards the archive as far as the descent of the source calls for. Precedes run().
  void guard_archive(Descent descent, const Lineage& lineage);
  void run(const Hints& hints);

  RetryTable for_retries();

  // Stores the positions.
  void finish();

 private:
  bool is_keyed_by_rowid() const;
  void notice_emptied_target();
  void read(const Selection& selection, Applier::Round round = Applier::Round::First);
  void read_keys(const std::vector<std::string>& keys, Selection selection = {});
  void consume(Batch& batch, Applier::Round round, bool adapted = false);
  void note_for_ledger(const RowFacts& facts, Applier::Round round);
  void store_ledger_lists();
  std::string plain_key(std::span<const Datum> values) const;

  bool select(const Hints& hints);
  bool rowid_position_holds() const;
  std::optional<std::vector<std::string>> selected_keys(const Hints& hints) const;
  uint64_t new_rowids() const;
  bool may_cut_blocks(const Hints& hints) const;
  void read_new_rows(bool cuts_blocks);
  void compare_slice(std::optional<int64_t> top);

  void survey_now();
  void reconcile(const TableSurvey& survey);

  void sweep();
  bool may_postpone_indexes() const;
  void start_afresh();
  void report_progress(size_t more_rows);
  void remove_extra_rows(Applier::Round round);

  const PassContext& context_;
  const TablePlan& plan_;
  TargetTable table_;
  std::unique_ptr<TableRows> rows_;
  std::unique_ptr<FirstLoad> load_;  // during a sweep of a new table
  TableState stored_state_;
  TableState state_;
  RowShape shape_;
  Ledger ledger_;
  Quarantine quarantine_;
  Applier applier_;

  bool trusted_;  // to its watermark, so it has no digests
  bool must_sweep_;
  bool knows_if_emptied_ = false;
  bool compares_top_ = false;
  bool swept_ = false;
  bool swept_whole_ = false;
  bool changed_blocks_ = false;
  bool holds_watermark_ = false;
  std::optional<RowPosition> top_;

  bool cutting_blocks_ = false;
  bool sweeping_ = false;
  int64_t rows_done_ = 0;
  std::optional<int64_t> rows_estimated_;

  const Suspects* suspects_ = nullptr;  // while reconciling
  std::set<std::string> recheck_;
  std::set<std::string> now_waiting_;
  std::optional<std::set<std::string>> waiting_;       // as stored; only where rows can wait
  std::deque<std::vector<std::string>> scanned_keys_;  // by each scan
  // What the selectors read, for the tables that follow this one.
  std::optional<std::vector<std::string>> moved_keys_;
};

}  // namespace pgsink
