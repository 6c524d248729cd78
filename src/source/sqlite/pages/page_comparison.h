#pragma once

#include <atomic>
#include <memory>
#include <set>

#include "source/sqlite/file/file_image.h"
#include "source/sqlite/pages/page_records.h"

namespace pgsink {

// Finds the written pages where the WAL cannot tell: it hashes the pages of one stretch of the file
// and compares them with their records. Going by stretches keeps the memory fixed.
class PageComparison {
 public:
  // Reads the records of the given trees. Stretches count from 0.
  PageComparison(RecordStore& store, const std::set<TreeId>& trees, uint32_t stretch,
                 std::shared_ptr<const FileImage> image);

  bool is_last() const { return is_last_; }
  // Any thread may call it, and two threads then share the work. It does not need the store, and
  // does not check that the image is intact.
  void run();
  void stop() { next_ = records_.size(); }
  // Once every run() has returned.
  PageSet differing_pages() const;

 private:
  struct Expected {
    PageNumber page;
    bool differs;
    uint64_t hash;
  };

  void compare(std::span<Expected> records, std::span<char> buffer) const;

  std::shared_ptr<const FileImage> image_;
  std::vector<Expected> records_;
  std::atomic<size_t> next_ = 0;
  bool is_last_;
};

// Compares the whole file, on two threads if it is large. Returns nothing if it cannot meet the
// deadline.
std::optional<PageSet> differing_pages(
    RecordStore& store, const std::set<TreeId>& trees,
    const std::shared_ptr<const FileImage>& image,
    std::optional<std::chrono::steady_clock::time_point> deadline = {});

}  // namespace pgsink
