#pragma once

#include <stdexcept>
#include <string_view>
#include <vector>

#include "source/sqlite/file/format.h"
#include "values/raw_value.h"

// Parsers for somebody else's bytes. They check every offset, and throw MalformedPage.
namespace pgsink {

class MalformedPage : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

// A page of a table's B-tree. An ordinary table's is keyed by rowid and has its rows in the leaves.
// A WITHOUT ROWID table's is an index, with rows in every page.
class BtreePage {
 public:
  struct Cell {
    PageNumber child = 0;  // in an interior page: it holds what precedes this cell
    int64_t rowid = 0;
    uint64_t size = 0;        // of the row's record
    std::string_view local;   // the part of the record that is in this page
    PageNumber overflow = 0;  // the first of a chain of pages that hold the rest
  };

  // `usable` is the page without the bytes that are reserved at its end.
  explicit BtreePage(std::string_view usable);

  bool is_leaf() const { return is_leaf_; }
  bool is_index() const { return is_index_; }
  size_t cell_count() const { return cell_count_; }
  Cell cell(size_t index) const;
  // Of an interior page.
  PageNumber last_child() const;

 private:
  size_t header_size() const { return is_leaf_ ? 8 : 12; }
  size_t local_size(uint64_t record_size) const;

  std::string_view page_;
  bool is_leaf_ = false;
  bool is_index_ = false;
  size_t cell_count_ = 0;
};

// Whether a root page is that of a WITHOUT ROWID table.
inline bool is_index_page(std::string_view page) { return (page[0] & 7) == 2; }

// Sets `values` to the first `count` values of a record, of which `prefix` is the start. Returns
// false if they do not all lie within it. Text is in the file's encoding.
bool decode_record(std::string_view prefix, size_t count, std::vector<RawValue>& values);

}  // namespace pgsink
