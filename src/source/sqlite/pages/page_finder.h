#pragma once

#include <memory>

#include "source/sqlite/finder.h"
#include "source/sqlite/pages/page_map.h"
#include "source/sqlite/pages/tree_walk.h"

namespace pgsink {

// What a page finder needs to know of one B-tree.
struct TreeToRead {
  // As the page map has it. The finder updates it when it finishes.
  MappedTree& mapped;
  PageNumber root = 0;  // in the file now
  // Empty if the rowid is the key, or if it matters only whether any row has changed.
  std::vector<KeyField> key;
  Marks marks;
  bool marks_are_complete = true;
  bool wants_deleted_rows = true;
};

// Finds the changed rows of a tree on its marked pages, and brings its part of the page map up to
// date. If nothing is stored of the tree yet, every row is new. Text in keys is in the file's
// encoding.
std::unique_ptr<Finder> page_finder(PageCache& pages, RecordStore& store, TreeToRead tree);

}  // namespace pgsink
