#pragma once

#include "sink/table_state.h"
#include "source/sqlite/class_finder.h"
#include "source/sqlite/lineage.h"
#include "source/sqlite/pages/page_finder.h"
#include "source/sqlite/pages/recheck_list.h"
#include "source/sqlite/source_trees.h"
#include "source/sqlite/table_copier.h"

namespace pgsink {

// Where a pass looks for one table's changes.
struct TableSearch {
  // The written pages of each tree. They are all of them unless a follower is still closing a gap.
  std::map<TreeId, Marks>* marks = nullptr;
  bool marks_are_complete = true;
  // If set, the pages are not looked at.
  ClassFinder* by_class = nullptr;
};

// One table's part in a pass over a SQLite file. It copies what a finder finds, or else sweeps the
// table, and then stores the table's state.
class TablePass {
 public:
  // It asks the target a question, so Store::await_sent() must come before must_sweep().
  TablePass(const PassContext& context, const TablePlan& plan, Relation relation, TableState state,
            TableTrees trees, PageMap& map, RecordStore& records);

  const TablePlan& plan() const { return copier_.table().plan(); }
  const TargetTable& table() const { return copier_.table(); }
  const TableState& state() const { return state_; }
  const Tally& tally() const { return copier_.tally(); }
  std::optional<int64_t> estimated_rows() const { return copier_.estimated_rows(); }
  // Whether the page map says nothing true of the target table, so that every row is compared.
  bool must_sweep() const { return must_sweep_; }

  // Asks a remote target now for what run() will need of it, so that all tables of a small pass
  // share one round trip. Store::await_sent() must follow.
  void expect_changes(const std::map<TreeId, Marks>& marks, bool marks_are_complete);
  // Guards the archive as far as the descent of the source calls for. Precedes run().
  void guard_archive(Descent descent, const Lineage& lineage);
  // A large load may end at the deadline, and leaves state().loading set.
  void run(const TableSearch& search, Finder::Deadline deadline);
  // Whether run() has left the target and the page map with every change in the snapshot.
  bool is_exact() const { return is_exact_; }
  RetryTable for_retries();
  // Follows run().
  void store_state();

 private:
  std::unique_ptr<Finder> finder_of(size_t tree, const TableSearch& search);
  bool tracks_rows() const;
  bool copy_changes(const TableSearch& search, Finder::Deadline deadline);
  bool copy_listed_rows();
  bool copy_found(Finder& finder, bool by_class, Finder::Deadline deadline);
  bool has_key_clash(const Batch& batch);
  void list_for_recheck(const std::vector<std::string_view>& keys);
  void sweep(Finder::Deadline deadline);
  void note_end(std::optional<int64_t> ended_at);

  const PassContext& context_;
  const TableTrees trees_;
  PageMap& map_;
  RecordStore& records_;
  TableCopier copier_;
  const TableState stored_state_;
  TableState state_;
  bool must_sweep_;
  bool is_exact_ = true;
};

}  // namespace pgsink
