#pragma once

#include <functional>
#include <map>
#include <vector>

#include "sink/record_store.h"
#include "source/sqlite/pages/page_set.h"

// The part of the page map that is ordered by page number: for each page of a replicated table, its
// tree, its parent and its hash. It tells which trees a written page concerns, and which pages
// differ from the file's. A page that has left its tree may keep its record until it is next
// written, which only costs a second look at its former parent.
namespace pgsink {

using TreeId = uint64_t;
inline constexpr int kTreeIdBits = 38;

struct PageRecord {
  PageNumber page = 0;
  PageNumber parent = 0;  // for an overflow page, the page that holds its row; 0 for a root
  uint64_t hash = 0;
  bool is_interior = false;
};

// Of all but a page's first four bytes. For an overflow page, that is its share of the row without
// the number of the next page.
uint64_t hash_page_tail(std::string_view page);
uint64_t hash_page(std::string_view page, uint64_t tail);

// Passes the records in the chunks from `first` to `last`, chunk by chunk.
void each_page_record(RecordStore& store, uint32_t first, uint32_t last,
                      const std::function<void(TreeId, const PageRecord&)>& receiver);

// The pages of one stored tree that must be looked at again.
struct Marks {
  PageSet written;
  PageSet with_ancestors;
  PageSet interior;  // those among them that were interior pages
};

// Has an entry for each tree that held one of the pages.
std::map<TreeId, Marks> mark_trees(RecordStore& store, const PageSet& written);

// Changes to one tree's records, which are written a chunk at a time.
class PageRecordEdits {
 public:
  void put(const PageRecord& record) { edits_.push_back({record, Action::Put}); }
  void move(PageNumber page, PageNumber parent) {
    edits_.push_back({{page, parent}, Action::Move});
  }
  void remove(PageNumber page) { edits_.push_back({{page}, Action::Remove}); }
  // Makes the page differ from whatever the file has.
  void spoil(PageNumber page) { edits_.push_back({{page}, Action::Spoil}); }
  size_t size() const { return edits_.size(); }

  // Told of each stored record that was replaced, and of its successor if it has one.
  using Replaced = std::function<void(const PageRecord& before, const PageRecord* after)>;
  // With `is_first`, none of the tree's stored records is worth keeping.
  void write(RecordStore& store, TreeId tree, bool is_first, const Replaced& replaced);

 private:
  enum class Action : uint8_t { Put, Move, Remove, Spoil };
  struct Edit {
    PageRecord record;
    Action action;
  };

  std::vector<Edit> edits_;
};

}  // namespace pgsink
