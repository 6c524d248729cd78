#pragma once

#include "plan/plan.h"
#include "source/sqlite/file/lock_watchdog.h"
#include "source/sqlite/source_trees.h"

namespace pgsink {

// A server's SQLite file, with what follows from its schema. It is open only during a pass, but
// keeps the parsed schema and the plan for the next.
class SourceFile {
 public:
  // It waits for a writer's lock for as long as `patience`.
  SourceFile(const Settings& settings, std::chrono::milliseconds patience)
      : settings_(settings), patience_(patience) {}

  // Takes a snapshot of the newest commit. Returns whether the plan and the trees are as before.
  // If they are not, every reference into them is void.
  bool open(Protection protection);
  // Takes another snapshot with more protection, or throws SourceChanged if the schema differs.
  void protect();
  void close();
  // After a failure, when what SQLite has cached may stem from pages that were being overwritten.
  void discard();

  Snapshot& snapshot() { return *snapshot_; }
  Protection protection() const { return protection_; }
  Plan& plan() { return plan_; }
  const Plan& plan() const { return plan_; }
  // Makes plan() again what the schema and the config alone say.
  Plan& reset_plan() { return plan_ = declared_plan_; }
  const SourceSchema& schema() const { return *schema_; }
  const SourceTrees& trees() const { return trees_; }

 private:
  void release_locks();

  const Settings& settings_;
  const std::chrono::milliseconds patience_;
  std::unique_ptr<Snapshot> snapshot_;
  Protection protection_ = Protection::None;
  std::optional<LockWatchdog> watchdog_;
  std::shared_ptr<const SourceSchema> schema_;
  Plan declared_plan_;
  Plan plan_;
  SourceTrees trees_;
};

}  // namespace pgsink
