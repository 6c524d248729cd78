#include "source/sqlite/pages/written_pages.h"

#include <algorithm>

namespace pgsink {

WrittenPages::Coverage WrittenPages::add_since(const std::string& position) {
  const auto [known, is_new] = coverage_.try_emplace(position, Coverage::None);
  if (!is_new) return known->second;
  const std::optional<FilePosition> since = FilePosition::parse(position);
  const auto written = since ? image_->pages_written_since(*since) : std::nullopt;
  if (!written) return Coverage::None;
  for (const PageNumber page : written->pages) pages_.insert(page);
  return known->second = written->is_certain ? Coverage::Certain : Coverage::Likely;
}

bool WrittenPages::are_likely_all(const std::vector<std::string>& tables) const {
  return std::ranges::all_of(tables, [this](const std::string& table) {
    return coverage_.at(map_.position_of(table)) == Coverage::Likely;
  });
}

bool WrittenPages::add_from_wal(const std::string& table) {
  for (const MappedTree& tree : map_.find(table)->trees) {
    if (tree.resume_at != 0) pages_.insert(tree.resume_at);
  }
  return add_since(map_.position_of(table)) == Coverage::Certain;
}

std::set<TreeId> WrittenPages::trees_of(const std::vector<std::string>& tables) const {
  std::set<TreeId> trees;
  for (const std::string& table : tables) {
    for (const MappedTree& tree : map_.find(table)->trees) trees.insert(tree.address.id);
  }
  return trees;
}

bool WrittenPages::add_by_comparing(
    const std::vector<std::string>& tables,
    std::optional<BackgroundComparison::Clock::time_point> deadline) {
  if (tables.empty()) return true;
  const std::optional<PageSet> differing =
      differing_pages(records_, trees_of(tables), image_, deadline);
  if (differing) pages_.insert(*differing);
  return differing.has_value();
}

BackgroundComparison::Step WrittenPages::add_in_background(const std::vector<std::string>& tables,
                                                           BackgroundComparison& comparison,
                                                           Instant now) {
  const bool follows_last_pass = add_since(map_.last_position()) == Coverage::Certain;
  if (!follows_last_pass) {
    for (const PageNumber page : image_->logged_pages()) pages_.insert(page);
  }
  BackgroundComparison::Step step =
      comparison.step(records_, trees_of(tables), image_, follows_last_pass, now);
  pages_.insert(step.pages);
  return step;
}

}  // namespace pgsink
