#include "source/sqlite/pages/page_finder.h"

#include <algorithm>

#include "base/channel.h"
#include "rows/key.h"

namespace pgsink {
namespace {

constexpr std::string_view kRowDigests = "rows";
constexpr size_t kRowsAtOnce = 20'000;
constexpr size_t kMostIndexBytes = size_t{48} << 20;
constexpr size_t kBytesOfARow = 150;  // in memory, besides its key

// Pairs rows that have left their place with rows that have come to one. Those with the same key
// have only moved, and are no change unless their hash differs too.
class Moves {
 public:
  void left(RowDigest row) { left_.emplace(std::move(row.key), row.hash); }
  void came(RowDigest row) { came_.push_back(std::move(row)); }
  size_t size() const { return left_.size() + came_.size(); }

  // Deleted rows come first and by themselves. They make room in any unique index, and a new key
  // may convert to the same value as one of theirs.
  std::vector<Locator> take_changes(bool has_rowids, bool wants_deleted_rows) {
    for (RowDigest& row : std::exchange(came_, {})) {
      const auto before = left_.extract(row.key);
      if (before && before.mapped() == row.hash) continue;
      present_.push_back({.key = std::move(row.key), .likely_new = before.empty()});
      if (has_rowids) present_.back().rowid = row.rowid;
    }
    std::vector<Locator> changes;
    for (const auto& [key, hash] : std::exchange(left_, {})) {
      if (wants_deleted_rows) changes.push_back({key});
    }
    std::ranges::sort(changes, key_order, &Locator::key);
    return changes.empty() ? take_rest() : changes;
  }
  // What has to follow the deleted rows.
  std::vector<Locator> take_rest() { return std::exchange(present_, {}); }

 private:
  std::unordered_map<std::string, uint64_t> left_;
  RowDigests came_;
  std::vector<Locator> present_;
};

// What the two kinds of tree share: the walk, and keeping it in step with a scan of the same rows,
// so that each page is read from the file only once.
class TreeFinder : public Finder {
 public:
  TreeFinder(PageCache& pages, RecordStore& store, TreeToRead tree)
      : store_(store),
        mapped_(tree.mapped),
        root_(tree.root),
        has_keys_(!tree.key.empty()),
        wants_deleted_rows_(tree.wants_deleted_rows),
        series_(mapped_.address.series(kRowDigests)),
        stored_(store, mapped_.address, std::move(tree.marks), tree.marks_are_complete),
        walk_(pages, stored_, tree.root, mapped_.address.is_index, std::move(tree.key)) {}

  bool before_new_row(Deadline deadline) override {
    while (rows_ahead_ == 0) {
      if (deadline && last_rowid_ && std::chrono::steady_clock::now() > *deadline) {
        was_ended_ = true;
        return false;
      }
      TreeWalk::Page* page = walk_.next();
      if (page == nullptr) return true;
      take_new(*page);
    }
    --rows_ahead_;
    return true;
  }

  void save_progress() override {
    RecordStore::Records records;
    while (!digests_.is_empty()) records.push_back(digests_.pop().value());
    store_.write(series_, records);
    stored_.write_some();
  }

  std::optional<int64_t> finish() override {
    size_t pages = 0;
    while (TreeWalk::Page* page = was_ended_ ? nullptr : walk_.next()) {
      take_new(*page);
      if (++pages % kPagesBetweenSaves == 0) save_progress();
    }
    mapped_.resume_at = walk_.stop();
    finish_digests();
    save_progress();
    stored_.write_all();
    mapped_.address.root = root_;
    return mapped_.resume_at != 0 ? last_rowid_ : std::nullopt;
  }

 protected:
  static constexpr size_t kPagesBetweenSaves = 4096;

  void take_new(TreeWalk::Page& page) {
    rows_ahead_ += page.rows.size();
    if (!page.rows.empty()) last_rowid_ = page.rows.back().rowid;
    add_digests(page);
  }
  virtual void add_digests(TreeWalk::Page& page) = 0;
  virtual void finish_digests() {}

  RecordStore& store_;
  MappedTree& mapped_;
  const PageNumber root_;
  const bool has_keys_;
  const bool wants_deleted_rows_;
  const RecordStore::Series series_;
  StoredTree stored_;
  TreeWalk walk_;
  Channel<RecordStore::Record> digests_;  // to be written
  Moves moves_;

 private:
  size_t rows_ahead_ = 0;  // of the scan
  std::optional<int64_t> last_rowid_;
  bool was_ended_ = false;
};

// A table with rowids. A leaf's rows replace the stored ones in its range of rowids.
class RowidTreeFinder : public TreeFinder {
 public:
  RowidTreeFinder(PageCache& pages, RecordStore& store, TreeToRead tree)
      : TreeFinder(pages, store, std::move(tree)),
        blocks_(store, series_, mapped_.address.root == 0) {}

  std::vector<Locator> next_rows() override {
    std::vector<Locator> changes = moves_.take_rest();
    while (changes.empty() && !is_past_stored_rows_) {
      for (size_t steps = 1; !is_past_stored_rows_ && moves_.size() + rows_.size() < kRowsAtOnce;
           ++steps) {
        step();
        if (steps % (64 * kPagesBetweenSaves) == 0) save_blocks();
      }
      save_blocks();
      changes =
          has_keys_ ? moves_.take_changes(true, wants_deleted_rows_) : std::exchange(rows_, {});
    }
    return changes;
  }

  std::optional<int64_t> first_new_rowid() const override { return first_new_rowid_; }

 private:
  // Takes one row at a time, since a single leaf may stand where millions of rows were.
  void step() {
    if (leaf_ == nullptr) return open_leaf();
    RowDigest* now = next_ < leaf_->rows.size() ? &leaf_->rows[next_] : nullptr;
    std::optional<RowDigest> before = blocks_.take_up_to(now ? now->rowid : leaf_->place.last);
    if (before && (now == nullptr || before->rowid < now->rowid)) {
      note_change(std::move(before), nullptr);
    } else if (now != nullptr) {
      if (!before || before->hash != now->hash) note_change(std::move(before), now);
      blocks_.add(std::move(*now));
      ++next_;
    } else {
      leaf_ = nullptr;
    }
  }

  void open_leaf() {
    leaf_ = walk_.next();
    next_ = 0;
    is_past_stored_rows_ = leaf_ == nullptr || blocks_.skip_to(leaf_->place.first);
    if (leaf_ == nullptr || !is_past_stored_rows_) return;
    stored_.expect_only_new_pages();
    if (!leaf_->rows.empty()) first_new_rowid_ = leaf_->rows[0].rowid;
    take_new(*leaf_);
  }

  void note_change(std::optional<RowDigest> before, const RowDigest* now) {
    if (has_keys_) {
      if (before) moves_.left(std::move(*before));
      if (now != nullptr) moves_.came(*now);
    } else if (now != nullptr) {
      rows_.push_back({.rowid = now->rowid, .likely_new = !before});
    } else if (wants_deleted_rows_) {
      append_key_part(rows_.emplace_back().key, RawValue::of_integer(before.value().rowid));
    }
  }

  void add_digests(TreeWalk::Page& page) override {
    for (RowDigest& row : page.rows) blocks_.add(std::move(row));
    pass_blocks_on();
  }

  void finish_digests() override {
    blocks_.finish();
    pass_blocks_on();
  }

  void pass_blocks_on() {
    for (RecordStore::Record& block : blocks_.take_writes()) digests_.push(std::move(block));
  }

  void save_blocks() {
    pass_blocks_on();
    save_progress();
  }

  RowidBlocks blocks_;
  TreeWalk::Page* leaf_ = nullptr;
  size_t next_ = 0;  // of its rows
  std::vector<Locator> rows_;
  bool is_past_stored_rows_ = false;
  std::optional<int64_t> first_new_rowid_;
};

// A WITHOUT ROWID table. Only SQLite knows the order of its keys, so the digests are stored by
// page, and the rows of the pages that were read replace those of all pages that were not kept.
class IndexTreeFinder : public TreeFinder {
 public:
  using TreeFinder::TreeFinder;

  std::vector<Locator> next_rows() override {
    if (mapped_.address.root == 0 || std::exchange(is_compared_, true)) return moves_.take_rest();
    std::map<PageNumber, std::string> pages;
    while (TreeWalk::Page* page = walk_.next()) {
      pages[page->place.page] = pack_digests(page->rows, 0);
      for (RowDigest& row : page->rows) moves_.came(counted(std::move(row)));
      if (gave_up()) return {};
    }
    stored_.pages_not_kept().for_each([&](PageNumber page) {
      if (gave_up()) return;
      for (const RecordStore::Record& before : store_.read(series_, page, page, 1)) {
        for (RowDigest& row : unpack_digests(before.bytes, 0)) moves_.left(counted(std::move(row)));
        if (pages[page] == before.bytes) pages.erase(page);
      }
    });
    if (gave_up()) return {};
    for (auto& [page, bytes] : pages) digests_.push({page, std::move(bytes)});
    return moves_.take_changes(false, wants_deleted_rows_);
  }

  bool gave_up() const override { return bytes_ > kMostIndexBytes; }
  std::optional<int64_t> first_new_rowid() const override { return std::nullopt; }

 private:
  RowDigest counted(RowDigest row) {
    bytes_ += kBytesOfARow + row.key.size();
    // Rows without keys must not pair up at will.
    if (!has_keys_) append_key_part(row.key, RawValue::of_integer(static_cast<int64_t>(row.hash)));
    return row;
  }

  void add_digests(TreeWalk::Page& page) override {
    digests_.push({page.place.page, pack_digests(page.rows, 0)});
  }

  bool is_compared_ = false;
  size_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<Finder> page_finder(PageCache& pages, RecordStore& store, TreeToRead tree) {
  if (tree.mapped.address.is_index) {
    return std::make_unique<IndexTreeFinder>(pages, store, std::move(tree));
  }
  return std::make_unique<RowidTreeFinder>(pages, store, std::move(tree));
}

}  // namespace pgsink
