#pragma once

#include <deque>
#include <limits>
#include <optional>
#include <span>
#include <utility>

#include "sink/record_store.h"

// The part of the page map that is ordered by row: the hash and key of each source row that the
// target reflects. It narrows a written page down to the rows that changed, and remembers the keys
// of those that are gone.
namespace pgsink {

inline constexpr int64_t kLowestRowid = std::numeric_limits<int64_t>::min();
inline constexpr int64_t kHighestRowid = std::numeric_limits<int64_t>::max();

struct RowDigest {
  int64_t rowid = 0;  // 0 in a WITHOUT ROWID table
  uint64_t hash = 0;
  std::string key;  // empty if the rowid is the key
};
using RowDigests = std::vector<RowDigest>;

// Rowids are stored as steps from `base`.
std::string pack_digests(std::span<const RowDigest> rows, int64_t base);
RowDigests unpack_digests(std::string_view bytes, int64_t base);

// Edits the digests of a table with rowids, in one run from low rowids to high ones. They are
// stored in blocks, each under its first rowid.
class RowidBlocks {
 public:
  RowidBlocks(RecordStore& store, RecordStore::Series series, bool is_empty)
      : store_(store), series_(std::move(series)), read_all_(is_empty) {}

  // Keeps the stored digests below `rowid`, and returns whether there is none from it on. After
  // that has been true, no method needs the store.
  bool skip_to(int64_t rowid);
  // Removes and returns the next stored digest, unless it is above `rowid`.
  std::optional<RowDigest> take_up_to(int64_t rowid);
  void add(RowDigest row);
  // The digests that have not been taken stay stored.
  void finish() { close_block(); }

  // The blocks that are ready to be written.
  RecordStore::Records take_writes() { return std::exchange(writes_, {}); }

 private:
  bool read_ahead();
  void open_block();
  void close_block();
  void cut_block(size_t rows);

  RecordStore& store_;
  RecordStore::Series series_;
  std::deque<RecordStore::Record> ahead_;  // the next stored blocks
  int64_t unread_from_ = kLowestRowid;
  int64_t read_size_ = 1;
  bool read_all_;

  // The open block: as it is stored, the rows that it will have, and its rows that are yet to come.
  std::optional<RecordStore::Record> stored_;
  RowDigests kept_;
  size_t kept_bytes_ = 0;
  std::deque<RowDigest> coming_;
  RecordStore::Records writes_;
};

}  // namespace pgsink
