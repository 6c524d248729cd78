#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace pgsink {

// A run of rows in the source's order, with the key and hash of each.
struct Block {
  int64_t id = 0;  // from its first key
  int64_t digest = 0;
  std::string entries;
};

using BlockDigests = std::unordered_map<int64_t, int64_t>;

void each_entry(std::string_view entries,
                const std::function<void(std::string_view key, uint64_t hash)>& receiver);

// Cuts rows into blocks. A key alone decides whether it starts one, so an insert, a delete or a
// VACUUM that renumbers rows leaves the other blocks as they were.
class BlockCutter {
 public:
  // Returns the previous block when this row starts a new one.
  std::optional<Block> add(std::string_view key, uint64_t hash);
  std::optional<Block> finish();

 private:
  Block open_;
  size_t rows_ = 0;
  std::unordered_map<uint64_t, uint64_t> times_started_;  // odd keys can repeat
};

}  // namespace pgsink
