#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "source/sqlite/file/file_image.h"

namespace pgsink {

// The pages of an image that one thread has read lately. pgsink hashes a page and SQLite then reads
// its values, and this spares the second of them a system call.
class PageCache {
 public:
  // Null lets go of the files, and keeps the memory.
  void use(std::shared_ptr<const FileImage> image);
  bool has_image() const { return image_ != nullptr; }
  const FileImage& image() const { return *image_; }
  const std::shared_ptr<const FileImage>& shared_image() const { return image_; }
  // Differs for each image.
  uint32_t serial() const { return serial_; }

  // The page lasts until the next call. `run` is how many pages, from this one on, are likely to be
  // wanted next.
  std::string_view page(PageNumber number, size_t run = 1);
  // Keeps no copy of a page that it has to read.
  void copy_page(PageNumber number, std::span<char> into) const;

 private:
  size_t slot_of(PageNumber number) const { return number % numbers_.size(); }
  char* bytes_of(size_t slot) const { return &bytes_[slot * image_->page_size()]; }

  std::shared_ptr<const FileImage> image_;
  uint32_t serial_ = 0;
  std::vector<PageNumber> numbers_;  // of the page in each slot, or 0
  std::unique_ptr<char[]> bytes_;
};

}  // namespace pgsink
