#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "base/worker.h"
#include "source/sqlite/file/file_image.h"

namespace pgsink {

// Gives up an image's locks on the source for as long as the pass waits for a lock on the target.
// If the owner overwrites the image meanwhile, the pass starts again.
class LockWatchdog {
 public:
  // The image must have locks.
  explicit LockWatchdog(std::shared_ptr<const FileImage> image);

 private:
  void watch();
  void stop();

  const std::shared_ptr<const FileImage> image_;
  std::mutex mutex_;
  std::condition_variable stopped_;
  bool is_stopping_ = false;
  Worker worker_;
};

}  // namespace pgsink
