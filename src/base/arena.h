#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace pgsink {

// Bump allocation for the values of one batch. Addresses stay valid until reset().
class Arena {
 public:
  // Aligned to 8 bytes, which suits every PostgreSQL type.
  char* allocate(size_t size) {
    size = align(size);
    if (size > static_cast<size_t>(end_ - next_)) grow(size);
    char* start = next_;
    next_ += size;
    used_ += size;
    return start;
  }

  // Gives back the tail of the latest allocation, which began at `start`.
  void shrink_last(char* start, size_t size) {
    char* end = start + align(size);
    used_ -= static_cast<size_t>(next_ - end);
    next_ = end;
  }

  size_t used() const { return used_; }

  // Keeps the standard chunks, so that a reused arena touches no fresh pages.
  void reset();

 private:
  static size_t align(size_t size) { return (size + 7) & ~size_t{7}; }
  void grow(size_t size);

  using Chunk = std::unique_ptr<char[]>;
  std::vector<Chunk> chunks_;
  std::vector<Chunk> oversized_;
  size_t chunks_in_use_ = 0;
  char* next_ = nullptr;
  char* end_ = nullptr;
  size_t used_ = 0;
};

}  // namespace pgsink
