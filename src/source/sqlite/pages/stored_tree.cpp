#include "source/sqlite/pages/stored_tree.h"

#include <fmt/core.h>

#include "base/bytes.h"

namespace pgsink {
namespace {

constexpr std::string_view kChildLists = "children";
// A chunk that is written twice leaves a dead row behind, so edits wait as long as memory allows.
constexpr size_t kMostPageEdits = 250'000;

std::string pack_children(std::span<const Subtree> children) {
  std::string bytes;
  Subtree previous{.last = 0};
  for (const Subtree& child : children) {
    append_varint(bytes, child.page - previous.page);
    append_varint(bytes, static_cast<uint64_t>(child.last) - static_cast<uint64_t>(previous.last));
    previous = child;
  }
  return bytes;
}

}  // namespace

RecordStore::Series TreeAddress::series(std::string_view kind) const {
  return {table, fmt::format("{} {:x}", kind, id)};
}

StoredTree::StoredTree(RecordStore& store, TreeAddress address, Marks marks,
                       bool marks_are_complete)
    : store_(store),
      address_(std::move(address)),
      marks_(std::move(marks)),
      marks_are_complete_(marks_are_complete),
      has_page_records_(address_.root != 0) {
  if (has_page_records_) offer({address_.root});
}

std::vector<Subtree> StoredTree::stored_children(const Subtree& parent) const {
  std::vector<Subtree> children;
  for (const auto& list : store_.read(address_.series(kChildLists), parent.page, parent.page, 1)) {
    Subtree child{0, parent.page, parent.first, 0};
    for (std::string_view bytes = list.bytes; !bytes.empty();) {
      const auto previous_last = static_cast<uint64_t>(child.last);
      if (!children.empty() && !address_.is_index) {
        child.first = static_cast<int64_t>(previous_last + 1);
      }
      child.page += static_cast<PageNumber>(take_varint(bytes));
      child.last = static_cast<int64_t>(previous_last + take_varint(bytes));
      children.push_back(child);
    }
  }
  return children;
}

// The children of a written page may have moved to its neighbours, which the walk may reach first.
void StoredTree::offer(const Subtree& subtree) {
  const bool is_written = marks_.written.contains(subtree.page);
  if (is_written && marks_.interior.contains(subtree.page)) {
    expand(subtree);
  } else if (!is_written || address_.is_index) {
    unvisited_[subtree.page] = subtree;
  }
}

void StoredTree::expand(const Subtree& subtree) {
  // Only a damaged map has a cycle.
  if (!expanded_.insert(subtree.page)) return;
  for (const Subtree& child : stored_children(subtree)) offer(child);
}

bool StoredTree::keeps(const Subtree& subtree) {
  const auto found = unvisited_.find(subtree.page);
  if (found == unvisited_.end() || found->second.first != subtree.first ||
      found->second.last != subtree.last || marks_.with_ancestors.contains(subtree.page)) {
    return false;
  }
  if (found->second.parent != subtree.parent) page_edits_.move(subtree.page, subtree.parent);
  unvisited_.erase(found);
  return true;
}

void StoredTree::enter(PageNumber page) {
  if (const auto stored = unvisited_.extract(page)) expand(stored.mapped());
}

PageSet StoredTree::pages_not_kept() {
  while (!unvisited_.empty()) enter(unvisited_.begin()->first);
  return expanded_;
}

void StoredTree::put(const PageRecord& record, std::span<const Subtree> children) {
  const std::lock_guard lock(mutex_);
  page_edits_.put(record);
  if (record.is_interior) child_lists_.push_back({record.page, pack_children(children)});
}

void StoredTree::write_pages(PageRecordEdits edits) {
  RecordStore::Records stale_lists;
  edits.write(store_, address_.id, !std::exchange(has_page_records_, true),
              [&](const PageRecord& before, const PageRecord* after) {
                if (before.is_interior && (after == nullptr || !after->is_interior)) {
                  stale_lists.push_back({before.page, ""});
                }
                if (!marks_are_complete_ && after != nullptr && after->parent != before.parent) {
                  former_parents_.push_back(before.parent);
                }
              });
  store_.write(address_.series(kChildLists), stale_lists);
}

void StoredTree::write_some() {
  std::unique_lock lock(mutex_);
  if (page_edits_.size() < kMostPageEdits) return;
  PageRecordEdits edits = std::exchange(page_edits_, {});
  const RecordStore::Records lists = std::exchange(child_lists_, {});
  lock.unlock();
  store_.write(address_.series(kChildLists), lists);
  write_pages(std::move(edits));
}

void StoredTree::write_all() {
  marks_.written.for_each([this](PageNumber page) {
    if (!visited_.contains(page)) page_edits_.remove(page);
  });
  store_.write(address_.series(kChildLists), std::exchange(child_lists_, {}));
  write_pages(std::exchange(page_edits_, {}));

  // Such a page still lists a child whose record now leads elsewhere. If it were put back as it
  // was, nothing would lead a walk to it.
  for (const PageNumber page : std::exchange(former_parents_, {})) {
    if (page != 0 && !visited_.contains(page)) page_edits_.spoil(page);
  }
  write_pages(std::exchange(page_edits_, {}));
}

}  // namespace pgsink
