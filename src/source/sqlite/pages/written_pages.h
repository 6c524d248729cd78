#pragma once

#include "source/sqlite/pages/background_comparison.h"
#include "source/sqlite/pages/page_map.h"

namespace pgsink {

// Learns which stored pages the owner has written since each table's position: from the WAL where
// that reaches back far enough, and by comparing pages where it has a gap.
class WrittenPages {
 public:
  WrittenPages(RecordStore& records, PageMap& map, std::shared_ptr<const FileImage> image)
      : records_(records), map_(map), image_(std::move(image)) {}

  // Returns false if the WAL has a gap for this table, which add_by_comparing() must close.
  bool add_from_wal(const std::string& table);
  // A follower's `background` may take the work over. It then adds only a part of the pages, unless
  // the result says that it is complete.
  BackgroundComparison::Step add_by_comparing(const std::vector<std::string>& tables,
                                              BackgroundComparison* background, Instant now);

  std::map<TreeId, Marks> marks() const { return mark_trees(records_, pages_); }

 private:
  bool add_since(const std::string& position);
  std::set<TreeId> trees_of(const std::vector<std::string>& tables) const;

  RecordStore& records_;
  PageMap& map_;
  const std::shared_ptr<const FileImage> image_;
  std::map<std::string, bool> is_covered_;  // by position
  PageSet pages_;
};

}  // namespace pgsink
