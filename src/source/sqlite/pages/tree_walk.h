#pragma once

#include "source/sqlite/file/page_cache.h"
#include "source/sqlite/pages/btree_page.h"
#include "source/sqlite/pages/stored_tree.h"

namespace pgsink {

// Where a key's part is among the values of a row's record.
struct KeyField {
  size_t position = 0;
  bool is_real = false;  // SQLite stores a whole number in such a column as an integer
};

// Reads a B-tree of the file from left to right, past every subtree that the stored tree keeps. It
// hashes the rows that it meets, and puts each page that it reads into the stored tree.
class TreeWalk {
 public:
  struct Page {
    Subtree place;
    RowDigests rows;
  };

  // Without `key`, the digests have no keys.
  TreeWalk(PageCache& pages, StoredTree& stored, PageNumber root, bool is_index,
           std::vector<KeyField> key);

  // Moves to the next page that can hold rows. Returns null at the end.
  Page* next();
  // Ends the walk here. Returns the page that a later walk must treat as written so that it reads
  // the rest, or 0 if nothing was left.
  PageNumber stop();

 private:
  struct OpenPage {
    PageRecord record;
    std::vector<Subtree> children;
    size_t next = 0;
  };

  std::string_view fetch(PageNumber number, size_t run);
  bool read(const Subtree& place, size_t run);
  std::vector<Subtree> children_of(const BtreePage& page, const Subtree& place) const;
  RowDigest digest(const BtreePage::Cell& cell, PageNumber holder);
  bool read_key(std::string_view record, std::string& key);

  PageCache& pages_;
  StoredTree& stored_;
  const bool is_index_;
  const std::vector<KeyField> key_;
  size_t key_values_ = 0;  // how many of a record's values it takes to reach all of the key
  std::vector<OpenPage> path_;
  Page current_;
  std::string held_page_;  // while its overflow pages pass through the cache
  std::string record_;
  std::vector<RawValue> values_;
};

}  // namespace pgsink
