#include "base/arena.h"

namespace pgsink {

// Below malloc's mmap threshold, so a short pass pays for no page faults.
constexpr size_t kChunkBytes = size_t{96} << 10;

void Arena::reset() {
  oversized_.clear();
  chunks_in_use_ = 0;
  next_ = end_ = nullptr;
  used_ = 0;
}

void Arena::grow(size_t size) {
  if (size > kChunkBytes) {
    next_ = oversized_.emplace_back(std::make_unique_for_overwrite<char[]>(size)).get();
    end_ = next_ + size;
    return;
  }
  if (chunks_in_use_ == chunks_.size()) {
    chunks_.push_back(std::make_unique_for_overwrite<char[]>(kChunkBytes));
  }
  next_ = chunks_[chunks_in_use_++].get();
  end_ = next_ + kChunkBytes;
}

}  // namespace pgsink
