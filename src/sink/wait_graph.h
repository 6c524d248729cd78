#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace pgsink {

// Which updates wait for a unique value that another row still holds. A row is the hash of its key.
class WaitGraph {
 public:
  // Beyond this many rows or waits it takes no more, so that its memory is bounded.
  static constexpr size_t kCapacity = 1'000'000;

  // The row is to be updated, and only these rows, if any, are in its way.
  void add(uint64_t row, const std::vector<uint64_t>& holders);

  // Returns, sorted, rows that could all be updated if they let go of their old values at once.
  // Cycles come first: a row that merely waits on one wants a value that a row of the cycle wants
  // too. `stuck` are rows that turned out not to move.
  std::vector<uint64_t> movable(const std::vector<uint64_t>& stuck) const;

 private:
  std::vector<uint64_t> rows_;
  std::vector<std::pair<uint64_t, uint64_t>> waits_;  // the row that waits, and the holder
};

}  // namespace pgsink
