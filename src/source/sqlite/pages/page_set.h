#pragma once

#include <bitset>
#include <map>

#include "source/sqlite/file/format.h"

namespace pgsink {

// A set of page numbers that stays small whether it holds ten pages or all of a file's.
class PageSet {
 public:
  // Pages are kept, here and in the target, in chunks of neighbouring numbers.
  static constexpr uint32_t kChunkPages = 128;
  using Chunks = std::map<uint32_t, std::bitset<kChunkPages>>;

  // Returns whether the page is new to the set.
  bool insert(PageNumber page) {
    auto& chunk = chunks_[page / kChunkPages];
    const bool is_new = !chunk[page % kChunkPages];
    chunk.set(page % kChunkPages);
    return is_new;
  }
  void insert(const PageSet& others) {
    for (const auto& [number, chunk] : others.chunks_) chunks_[number] |= chunk;
  }

  bool contains(PageNumber page) const {
    const auto chunk = chunks_.find(page / kChunkPages);
    return chunk != chunks_.end() && chunk->second[page % kChunkPages];
  }
  bool empty() const { return chunks_.empty(); }
  const Chunks& chunks() const { return chunks_; }

  template <typename Visit>
  void for_each(Visit visit) const {
    for (const auto& [number, chunk] : chunks_) {
      for (uint32_t bit = 0; bit < kChunkPages; ++bit) {
        if (chunk[bit]) visit(number * kChunkPages + bit);
      }
    }
  }

 private:
  Chunks chunks_;
};

}  // namespace pgsink
