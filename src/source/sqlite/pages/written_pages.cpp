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

BackgroundComparison::Gap WrittenPages::gap_of(const std::vector<std::string>& tables) {
  using Gap = BackgroundComparison::Gap;
  if (add_since(map_.last_position()) == Coverage::None) return Gap::New;
  const auto is_likely_covered = [this](const std::string& table) {
    return add_since(map_.position_of(table)) == Coverage::Likely;
  };
  return std::ranges::all_of(tables, is_likely_covered) ? Gap::Unlikely : Gap::Earlier;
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

BackgroundComparison::Step WrittenPages::add_by_comparing(const std::vector<std::string>& tables,
                                                          BackgroundComparison* background,
                                                          Instant now) {
  if (tables.empty()) return {.is_complete = true};
  const auto deadline =
      background != nullptr ? background->takes_over_at(*image_, gap_of(tables)) : std::nullopt;
  if (const auto differing = differing_pages(records_, trees_of(tables), image_, deadline)) {
    pages_.insert(*differing);
    return {.is_complete = true};
  }
  const bool follows_last_pass = add_since(map_.last_position()) == Coverage::Certain;
  if (!follows_last_pass) {
    for (const PageNumber page : image_->logged_pages()) pages_.insert(page);
  }
  BackgroundComparison::Step step =
      background->step(records_, trees_of(tables), image_, follows_last_pass, now);
  pages_.insert(step.pages);
  return step;
}

}  // namespace pgsink
