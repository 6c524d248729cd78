#include "rows/blocks.h"

#include <utility>

#include "base/bytes.h"
#include "base/hash.h"

namespace pgsink {
namespace {

constexpr uint64_t kUsualRows = 128;
constexpr size_t kMostRows = 1024;

}  // namespace

void each_entry(std::string_view entries,
                const std::function<void(std::string_view key, uint64_t hash)>& receiver) {
  while (!entries.empty()) {
    const std::string_view key = take_sized(entries);
    receiver(key, take_bytes<uint64_t>(entries));
  }
}

std::optional<Block> BlockCutter::add(std::string_view key, uint64_t hash) {
  const uint64_t key_hash = hash_bytes(key);
  std::optional<Block> finished;
  if (key_hash % kUsualRows == 0 || rows_ == kMostRows) finished = finish();
  if (rows_++ == 0) open_.id = static_cast<int64_t>(key_hash + times_started_[key_hash]++);
  append_sized(open_.entries, key);
  append_bytes(open_.entries, hash);
  return finished;
}

std::optional<Block> BlockCutter::finish() {
  if (std::exchange(rows_, 0) == 0) return std::nullopt;
  open_.digest = static_cast<int64_t>(hash_bytes(open_.entries));
  Block finished =
      open_;  // a copy, so that the buffer is reused and the block is no larger than needed
  open_.entries.clear();
  return finished;
}

}  // namespace pgsink
