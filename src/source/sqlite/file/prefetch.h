#pragma once

#include <atomic>
#include <memory>

#include "base/worker.h"
#include "source/sqlite/file/file_image.h"

namespace pgsink {

// Has the kernel read a file from start to end, for as long as this lives. Tables that grew
// together lie mixed in their file, so a scan of one would otherwise wait for each page by itself.
class Prefetch {
 public:
  explicit Prefetch(std::shared_ptr<const FileImage> image);

 private:
  void run() const;

  const std::shared_ptr<const FileImage> image_;
  std::atomic<bool> is_stopping_ = false;
  Worker worker_;
};

}  // namespace pgsink
