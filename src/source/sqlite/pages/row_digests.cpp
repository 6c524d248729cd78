#include "source/sqlite/pages/row_digests.h"

#include <algorithm>

#include "base/bytes.h"

namespace pgsink {
namespace {

// A long run of rows gets the largest blocks that PostgreSQL keeps out of its TOAST table. Where a
// few rows have changed, more soon will, so small blocks there keep each pass's writes small.
constexpr size_t kLargeBlockBytes = 1800;
constexpr size_t kSmallBlockBytes = 600;
constexpr int64_t kMostBlocksAtOnce = 128;

// If the step from the previous rowid is small.
size_t packed_size(const RowDigest& row) {
  return 1 + sizeof row.hash + (row.key.empty() ? 0 : 1 + row.key.size());
}

}  // namespace

std::string pack_digests(std::span<const RowDigest> rows, int64_t base) {
  if (rows.empty()) return "";
  const bool has_keys = !rows[0].key.empty();
  std::string bytes(1, has_keys ? 1 : 0);
  bytes.reserve(rows.size() * packed_size(rows[0]) + 1);
  for (const RowDigest& row : rows) {
    append_varint(bytes, static_cast<uint64_t>(row.rowid) - static_cast<uint64_t>(base));
    base = row.rowid;
    append_bytes(bytes, row.hash);
    if (!has_keys) continue;
    append_varint(bytes, row.key.size());
    bytes += row.key;
  }
  return bytes;
}

RowDigests unpack_digests(std::string_view bytes, int64_t base) {
  RowDigests rows;
  const bool has_keys = take_bytes<char>(bytes) != 0;
  while (!bytes.empty()) {
    base = static_cast<int64_t>(static_cast<uint64_t>(base) + take_varint(bytes));
    RowDigest& row = rows.emplace_back(RowDigest{base, take_bytes<uint64_t>(bytes)});
    if (has_keys) row.key = take(bytes, take_varint(bytes));
  }
  return rows;
}

// Returns whether another stored block follows.
bool RowidBlocks::read_ahead() {
  if (!ahead_.empty() || read_all_) return !ahead_.empty();
  RecordStore::Records blocks = store_.read(series_, unread_from_, kHighestRowid, read_size_);
  read_all_ = std::ssize(blocks) < read_size_ || blocks.back().id == kHighestRowid;
  if (!read_all_) unread_from_ = blocks.back().id + 1;
  read_size_ = std::min(read_size_ * 2, kMostBlocksAtOnce);
  std::ranges::move(blocks, std::back_inserter(ahead_));
  return !ahead_.empty();
}

void RowidBlocks::open_block() {
  close_block();
  stored_ = std::move(ahead_.front());
  ahead_.pop_front();
  std::ranges::move(unpack_digests(stored_->bytes, stored_->id), std::back_inserter(coming_));
}

bool RowidBlocks::skip_to(int64_t rowid) {
  // The row belongs to the last block that starts at or below it.
  const bool is_in_open_block = !coming_.empty() && coming_.back().rowid >= rowid;
  if (!is_in_open_block && !read_all_ && unread_from_ <= rowid) {
    RecordStore::Records block = store_.read_last(series_, unread_from_, rowid);
    std::ranges::move(block, std::back_inserter(ahead_));
    read_all_ = rowid == kHighestRowid;
    if (!read_all_) unread_from_ = rowid + 1;
    read_size_ = 1;
  }
  while (ahead_.size() > 1 && ahead_[1].id <= rowid) ahead_.pop_front();
  if (!ahead_.empty() && ahead_.front().id <= rowid) open_block();
  for (; !coming_.empty() && coming_.front().rowid < rowid; coming_.pop_front()) {
    add(std::move(coming_.front()));
  }
  return coming_.empty() && !read_ahead();
}

std::optional<RowDigest> RowidBlocks::take_up_to(int64_t rowid) {
  if (coming_.empty() && read_ahead() && ahead_.front().id <= rowid) open_block();
  if (coming_.empty() || coming_.front().rowid > rowid) return std::nullopt;
  RowDigest row = std::move(coming_.front());
  coming_.pop_front();
  return row;
}

void RowidBlocks::add(RowDigest row) {
  kept_bytes_ += packed_size(row);
  kept_.push_back(std::move(row));
  if (kept_bytes_ >= 2 * kLargeBlockBytes) cut_block((kept_.size() + 1) / 2);
}

void RowidBlocks::cut_block(size_t rows) {
  const std::span<const RowDigest> block(kept_.data(), rows);
  const int64_t id = block[0].rowid;
  writes_.push_back({id, pack_digests(block, id)});
  if (stored_ && stored_->id == id) stored_.reset();
  for (const RowDigest& row : block) kept_bytes_ -= packed_size(row);
  kept_.erase(kept_.begin(), kept_.begin() + static_cast<ptrdiff_t>(rows));
}

void RowidBlocks::close_block() {
  for (; !coming_.empty(); coming_.pop_front()) add(std::move(coming_.front()));
  if (stored_ && !kept_.empty() && kept_[0].rowid == stored_->id &&
      pack_digests(kept_, stored_->id) == stored_->bytes) {
    stored_.reset();
    kept_.clear();
    kept_bytes_ = 0;
  }
  while (!kept_.empty()) {
    const size_t blocks = kept_bytes_ / kSmallBlockBytes + 1;
    cut_block((kept_.size() + blocks - 1) / blocks);
  }
  if (stored_) writes_.push_back({std::exchange(stored_, std::nullopt)->id, ""});
}

}  // namespace pgsink
