#pragma once

#include <deque>

#include "sink/digest_table.h"
#include "sink/migration.h"
#include "source/sqlite/file/prefetch.h"
#include "source/sqlite/pages/written_pages.h"
#include "source/sqlite/source_file.h"
#include "source/sqlite/table_pass.h"

namespace pgsink {

// What a pass knows of the target, and the next one can use if no other pass has come between.
struct TargetMemory {
  TableStates states;
  PageMap map;
};

// One attempt at a pass over an open SQLite file: it decides which tables to look at, and how.
class FilePass {
 public:
  // With `background`, a gap in the WAL may be closed over several passes.
  FilePass(const Target& target, const PassRequest& request, SourceFile& file, RecordStore& records,
           TargetMemory& memory, RejectedRows& rejected, BackgroundComparison* background);

  // With `only_changed`, a table that the source has not touched is not looked at in the target.
  // Sets `position` to what the server's state must keep.
  PassResult run(bool only_changed, std::string& position);
  bool leaves_gap() const { return !marks_are_complete_; }

 private:
  void open_tables(const TablePlans& tables, bool plan_is_old);
  std::vector<std::optional<Relation>> prepare_target(const TablePlans& tables, bool plan_is_old);
  void expect_changes();
  void prepare_long_read();
  void check_descent(const TablePlans& tables);
  void find_written_pages(TablePlans tables);
  bool select_by_class(const TablePlan& plan);
  TablePlans tables_with_work(TablePlans tables, const std::set<std::string>& to_retry);
  void run_tables();
  void store_state(const TablePlans& selected, std::string& position);
  bool has_all_marks(const std::string& table) const;
  TablePass* find_pass(const std::string& name);

  const Target& target_;
  const PassRequest& request_;
  SourceFile& file_;
  RecordStore& records_;
  TargetMemory& memory_;
  RejectedRows& rejected_;
  BackgroundComparison* const background_;
  const Instant began_ = current_instant();
  std::optional<Prefetch> prefetch_;
  DeferredWork index_builds_;
  const PassContext context_;

  std::deque<TablePlan> widened_plans_;
  std::deque<TablePass> passes_;
  std::map<std::string, TablePass*> by_name_;
  std::vector<TablePass*> finished_;

  std::map<TreeId, Marks> marks_;
  std::set<std::string> with_gap_;
  bool marks_are_complete_ = true;  // of the tables with a gap
  std::map<std::string, std::unique_ptr<ClassFinder>> by_class_;
  std::set<std::string> in_doubt_;  // tables that may have been replaced
  PassResult result_;
};

}  // namespace pgsink
