#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "plan/plan.h"
#include "rows/blocks.h"
#include "source/sqlite/snapshot.h"

namespace pgsink {

// Source keys, each with its row's hash, or nothing where there is no such row.
using RowHashes = std::unordered_map<std::string, std::optional<uint64_t>>;

// Hashes a whole table and keeps the blocks that differ from the stored ones. It converts nothing,
// and owns all that it needs, so it may run on any thread and outlive a transaction.
class TableSurvey {
 public:
  TableSurvey(TablePlan plan, BlockDigests stored, const std::vector<std::string>& recheck);

  void run(Snapshot& snapshot);

  // A rough measure of how long run() takes.
  size_t weight() const { return stored_.size() * plan_.columns.size(); }
  const std::string& table() const { return plan_.name; }

  // So much has changed that comparing every row is cheaper, and takes less memory.
  bool gave_up() const { return gave_up_; }
  bool found_no_change() const { return changed_.empty() && stored_.empty() && !gave_up_; }

  const std::vector<Block>& changed_blocks() const { return changed_; }
  // The stored blocks that no longer hold.
  std::vector<int64_t> stale_ids() const;
  const RowHashes& recheck() const { return recheck_; }

 private:
  void note(std::optional<Block> block);

  TablePlan plan_;
  BlockDigests stored_;  // shrinks as blocks are matched
  RowHashes recheck_;
  std::vector<Block> changed_;
  bool gave_up_ = false;
};

}  // namespace pgsink
