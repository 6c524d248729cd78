#include "source/sqlite/file/prefetch.h"

#include <unistd.h>

#include <algorithm>

namespace pgsink {
namespace {

// The kernel cuts each request to the disk's read-ahead limit, which is usually at least this.
constexpr int64_t kStepBytes = int64_t{128} << 10;

}  // namespace

Prefetch::Prefetch(std::shared_ptr<const FileImage> image)
    : image_(std::move(image)), worker_([this] { run(); }, [this] { is_stopping_ = true; }) {}

void Prefetch::run() const {
  // Beyond two thirds of memory, the file's own start and other programs' pages would be evicted.
  const int64_t end = std::min(image_->size(), sysconf(_SC_PHYS_PAGES) / 3 * 2 * getpagesize());
  for (int64_t offset = 0; offset < end && !is_stopping_; offset += kStepBytes) {
    image_->database().prefetch(offset, kStepBytes);
  }
}

}  // namespace pgsink
