#include "source/sqlite/pages/tree_walk.h"

#include <fmt/core.h>

#include "base/hash.h"
#include "base/interrupt.h"
#include "base/limits.h"
#include "rows/key.h"

namespace pgsink {
namespace {

constexpr size_t kDeepestTree = 40;  // twice what SQLite allows
constexpr size_t kLongestRun = 32;

uint64_t combine(uint64_t first, uint64_t second) {
  const uint64_t both[] = {first, second};
  return hash_bytes({reinterpret_cast<const char*>(both), sizeof both});
}

}  // namespace

TreeWalk::TreeWalk(PageCache& pages, StoredTree& stored, PageNumber root, bool is_index,
                   std::vector<KeyField> key)
    : pages_(pages), stored_(stored), is_index_(is_index), key_(std::move(key)) {
  for (const KeyField& field : key_) key_values_ = std::max(key_values_, field.position + 1);
  path_.push_back({.children = {{root}}});  // stands above the root, and is no page
}

TreeWalk::Page* TreeWalk::next() {
  while (!path_.empty()) {
    OpenPage& open = path_.back();
    if (open.next == open.children.size()) {
      if (open.record.page != 0) stored_.put(open.record, open.children);
      path_.pop_back();
      continue;
    }
    const std::span<const Subtree> rest = std::span(open.children).subspan(open.next++);
    const Subtree place = rest[0];
    if (stored_.keeps(place)) continue;
    size_t run = 1;
    while (run < std::min<size_t>(rest.size(), kLongestRun) && rest[run].page == place.page + run)
      ++run;
    try {
      if (read(place, stored_.may_keep_any() ? 1 : run)) return &current_;
    } catch (const MalformedPage& fault) {
      pages_.image().require_intact();
      throw Error(sqlstate::kDataCorrupted,
                  fmt::format("could not read \"{}\": database disk image is malformed",
                              pages_.image().path()),
                  "Check the file with PRAGMA integrity_check in the sqlite3 shell.",
                  fmt::format("At page {}, {}.", place.page, fault.what()));
    }
  }
  return nullptr;
}

PageNumber TreeWalk::stop() {
  PageNumber deepest = 0;
  for (; !path_.empty(); path_.pop_back()) {
    const OpenPage& open = path_.back();
    if (open.record.page == 0) continue;
    if (deepest == 0 && open.next < open.children.size()) deepest = open.record.page;
    stored_.put(open.record, std::span(open.children).first(open.next));
  }
  return deepest;
}

std::string_view TreeWalk::fetch(PageNumber number, size_t run) {
  if (interrupt_pending()) throw interrupted_error();
  // Page 1 holds the schema.
  if (number < 2 || number > pages_.image().page_count()) {
    throw MalformedPage("a link leads out of the file");
  }
  if (!stored_.visit(number)) throw MalformedPage("a page is linked twice");
  return pages_.page(number, run);
}

// Returns whether the page can hold rows.
bool TreeWalk::read(const Subtree& place, size_t run) {
  held_page_ = fetch(place.page, run);
  const BtreePage page(std::string_view(held_page_).substr(0, pages_.image().usable_size()));
  if (page.is_index() != is_index_) throw MalformedPage("the page belongs to another kind of tree");
  const PageRecord record{place.page, place.parent,
                          hash_page(held_page_, hash_page_tail(held_page_)), !page.is_leaf()};
  if (page.is_leaf()) {
    stored_.put(record);
  } else {
    if (path_.size() > kDeepestTree) throw MalformedPage("the tree is too deep");
    path_.push_back({record, children_of(page, place)});
    stored_.enter(place.page);
    if (!is_index_) return false;
  }

  current_.place = place;
  current_.rows.clear();
  for (size_t index = 0; index < page.cell_count(); ++index) {
    const BtreePage::Cell cell = page.cell(index);
    if (!is_index_ && (cell.rowid < place.first || cell.rowid > place.last ||
                       (index > 0 && cell.rowid <= current_.rows.back().rowid))) {
      throw MalformedPage("rows are out of order");
    }
    current_.rows.push_back(digest(cell, place.page));
  }
  return true;
}

std::vector<Subtree> TreeWalk::children_of(const BtreePage& page, const Subtree& place) const {
  std::vector<Subtree> children;
  children.reserve(page.cell_count() + 1);
  int64_t first = place.first;
  for (size_t index = 0; index < page.cell_count(); ++index) {
    const BtreePage::Cell cell = page.cell(index);
    children.push_back({cell.child, place.page, first, is_index_ ? place.last : cell.rowid});
    if (is_index_) continue;
    if (cell.rowid < first || cell.rowid >= place.last)
      throw MalformedPage("keys are out of order");
    first = cell.rowid + 1;
  }
  children.push_back({page.last_child(), place.page, first, place.last});
  return children;
}

// The hash does not depend on which pages hold the row, so VACUUM leaves it as it was.
RowDigest TreeWalk::digest(const BtreePage::Cell& cell, PageNumber holder) {
  RowDigest row{cell.rowid, hash_bytes(cell.local)};
  bool has_key = key_.empty() || read_key(cell.local, row.key);
  if (!has_key) record_ = cell.local;

  const size_t share = pages_.image().usable_size() - sizeof(PageNumber);
  PageNumber number = cell.overflow;
  bool is_in_a_run = true;
  for (uint64_t left = cell.size - cell.local.size(); left > 0;) {
    const std::string_view page = fetch(number, is_in_a_run ? (left + share - 1) / share : 1);
    const uint64_t tail = hash_page_tail(page);
    stored_.put({number, holder, hash_page(page, tail)});
    const std::string_view content =
        page.substr(sizeof(PageNumber), std::min<uint64_t>(left, share));
    const bool fills_page = content.size() + sizeof(PageNumber) == page.size();
    row.hash = combine(row.hash, fills_page ? tail : hash_bytes(content));
    if (!has_key) has_key = read_key(record_.append(content), row.key);
    left -= content.size();
    const PageNumber following = big_endian_32(page.data());
    is_in_a_run = following == number + 1;
    number = following;
  }
  if (!has_key) throw MalformedPage("a row lacks its key");
  return row;
}

// Returns false if the key lies beyond this start of the record.
bool TreeWalk::read_key(std::string_view record, std::string& key) {
  if (!decode_record(record, key_values_, values_)) return false;
  for (const KeyField& field : key_) {
    RawValue part = values_[field.position];
    if (field.is_real && part.storage == Storage::Integer) {
      part = RawValue::of_real(static_cast<double>(part.integer));
    }
    // Such a key is refused, as a NULL is. UTF-16 may take twice the bytes.
    if (part.bytes.size() > 2 * limits::kKeyBytes) part = {};
    append_key_part(key, part);
  }
  return true;
}

}  // namespace pgsink
