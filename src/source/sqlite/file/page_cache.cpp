#include "source/sqlite/file/page_cache.h"

#include <algorithm>
#include <numeric>

namespace pgsink {
namespace {

// Small enough to stay in the processor's cache.
constexpr size_t kCacheBytes = size_t{512} << 10;

}  // namespace

void PageCache::use(std::shared_ptr<const FileImage> image) {
  image_ = std::move(image);
  ++serial_;
  if (image_ != nullptr) numbers_.assign(kCacheBytes / image_->page_size(), 0);
}

std::string_view PageCache::page(PageNumber number, size_t run) {
  const size_t slot = slot_of(number);
  if (numbers_[slot] != number) {
    if (bytes_ == nullptr) bytes_ = std::make_unique_for_overwrite<char[]>(kCacheBytes);
    const size_t count = std::min({run, numbers_.size() / 4, numbers_.size() - slot});
    const std::span<PageNumber> numbers(&numbers_[slot], count);
    std::ranges::fill(numbers, 0);  // in case the read fails
    image_->read(number, {bytes_of(slot), count * image_->page_size()});
    std::iota(numbers.begin(), numbers.end(), number);
  }
  return {bytes_of(slot), image_->page_size()};
}

void PageCache::copy_page(PageNumber number, std::span<char> into) const {
  const size_t slot = slot_of(number);
  if (numbers_[slot] == number) {
    std::memcpy(into.data(), bytes_of(slot), into.size());
  } else {
    image_->read(number, into);
  }
}

}  // namespace pgsink
