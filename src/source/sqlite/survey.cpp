#include "source/sqlite/survey.h"

#include "source/sqlite/source_rows.h"

namespace pgsink {
namespace {

constexpr size_t kMostChangedBlocks = 2000;

}  // namespace

TableSurvey::TableSurvey(TablePlan plan, BlockDigests stored,
                         const std::vector<std::string>& recheck)
    : plan_(std::move(plan)), stored_(std::move(stored)) {
  for (const std::string& key : recheck) recheck_[key] = std::nullopt;
}

void TableSurvey::run(Snapshot& snapshot) {
  SourceRows rows(snapshot, plan_, SourceRows::By::Range);
  rows.seek({});
  BlockCutter cutter;
  while (!gave_up_ && rows.next()) {
    snapshot.stop_if_asked();
    const uint64_t hash = rows.hash();
    note(cutter.add(rows.key, hash));
    if (const auto found = recheck_.find(rows.key); found != recheck_.end()) found->second = hash;
  }
  note(cutter.finish());
  if (stored_.size() > kMostChangedBlocks) gave_up_ = true;
  if (gave_up_) changed_ = {};
  snapshot.require_intact();
}

void TableSurvey::note(std::optional<Block> block) {
  if (!block) return;
  const auto stored = stored_.find(block->id);
  if (stored != stored_.end() && stored->second == block->digest) {
    stored_.erase(stored);
    return;
  }
  changed_.push_back(std::move(*block));
  if (changed_.size() > kMostChangedBlocks) gave_up_ = true;
}

std::vector<int64_t> TableSurvey::stale_ids() const {
  std::vector<int64_t> ids;
  ids.reserve(stored_.size());
  for (const auto& [id, digest] : stored_) ids.push_back(id);
  return ids;
}

}  // namespace pgsink
