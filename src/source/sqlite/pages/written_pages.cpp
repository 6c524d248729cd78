#include "source/sqlite/pages/written_pages.h"

namespace pgsink {

bool WrittenPages::add_since(const std::string& position) {
  const auto [known, is_new] = is_covered_.try_emplace(position, false);
  if (!is_new) return known->second;
  const std::optional<FilePosition> since = FilePosition::parse(position);
  const auto pages = since ? image_->pages_written_since(*since) : std::nullopt;
  if (!pages) return false;
  for (const PageNumber page : *pages) pages_.insert(page);
  return known->second = true;
}

bool WrittenPages::add_from_wal(const std::string& table) {
  for (const MappedTree& tree : map_.find(table)->trees) {
    if (tree.resume_at != 0) pages_.insert(tree.resume_at);
  }
  return add_since(map_.position_of(table));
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
  const auto deadline = background != nullptr ? background->takes_over_at(*image_) : std::nullopt;
  if (const auto differing = differing_pages(records_, trees_of(tables), image_, deadline)) {
    pages_.insert(*differing);
    return {.is_complete = true};
  }
  const bool follows_last_pass = add_since(map_.last_position());
  if (!follows_last_pass) {
    for (const PageNumber page : image_->logged_pages()) pages_.insert(page);
  }
  BackgroundComparison::Step step =
      background->step(records_, trees_of(tables), image_, follows_last_pass, now);
  pages_.insert(step.pages);
  return step;
}

}  // namespace pgsink
