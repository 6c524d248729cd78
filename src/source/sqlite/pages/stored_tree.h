#pragma once

#include <mutex>
#include <unordered_map>

#include "source/sqlite/pages/page_records.h"
#include "source/sqlite/pages/row_digests.h"

namespace pgsink {

// A page of a B-tree with all that is under it.
struct Subtree {
  PageNumber page = 0;
  PageNumber parent = 0;
  // The rowids that belong in it. They mean nothing in a WITHOUT ROWID table.
  int64_t first = kLowestRowid;
  int64_t last = kHighestRowid;
};

// Where the page map keeps one of the source's B-trees, and the root that it last saw.
struct TreeAddress {
  std::string table;  // in the target
  TreeId id = 0;
  PageNumber root = 0;  // 0 if nothing is stored yet
  bool is_index = false;

  RecordStore::Series series(std::string_view kind) const;
};

// A B-tree as the page map has it: the page records, and each interior page's list of children. It
// tells a walk of the file's tree which subtrees to skip, and takes the pages that it has read.
class StoredTree {
 public:
  // Unless `marks_are_complete`, other pages may have been written too, and a later walk must still
  // be able to find them.
  StoredTree(RecordStore& store, TreeAddress address, Marks marks, bool marks_are_complete);

  // Whether the stored tree has this very subtree, with no written page in it.
  bool keeps(const Subtree& subtree);
  bool may_keep_any() const { return !unvisited_.empty(); }
  // The walk is about to look at the children of this page.
  void enter(PageNumber page);
  // Once the walk is done, the stored pages that it has not kept. Only for an index.
  PageSet pages_not_kept();

  // No other subtree will be kept. From now on the methods above do not need the store, and another
  // thread may call them and put(), while this one calls write_some().
  void expect_only_new_pages() { unvisited_.clear(); }

  // Returns false if the page was visited before, which no sound tree allows.
  bool visit(PageNumber page) { return visited_.insert(page); }
  void put(const PageRecord& record, std::span<const Subtree> children = {});

  // Writes what has piled up.
  void write_some();
  void write_all();

 private:
  std::vector<Subtree> stored_children(const Subtree& parent) const;
  void offer(const Subtree& subtree);
  void expand(const Subtree& subtree);
  void write_pages(PageRecordEdits edits);

  RecordStore& store_;
  const TreeAddress address_;
  const Marks marks_;
  const bool marks_are_complete_;
  std::unordered_map<PageNumber, Subtree> unvisited_;
  PageSet expanded_;
  PageSet visited_;
  bool has_page_records_;
  std::vector<PageNumber> former_parents_;

  std::mutex mutex_;  // guards the two members below
  PageRecordEdits page_edits_;
  RecordStore::Records child_lists_;
};

}  // namespace pgsink
