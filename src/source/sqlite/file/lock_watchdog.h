#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "base/worker.h"
#include "source/sqlite/file/file_image.h"

namespace pgsink {

// Gives up an image's locks on the source for as long as the pass waits for a lock on the target.
// If the owner overwrites the image meanwhile, the pass starts again. Where a slow network draws
// the pass out, it moves the image to a temporary file instead, and gives the locks up for good.
class LockWatchdog {
 public:
  // The image must have locks.
  explicit LockWatchdog(std::shared_ptr<const FileImage> image);

 private:
  void watch();
  bool is_drawn_out() const;
  bool move_image();
  void stop();

  const std::shared_ptr<const FileImage> image_;
  const std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::mutex mutex_;
  std::condition_variable stopped_;
  std::atomic<bool> is_stopping_ = false;
  Worker worker_;
};

}  // namespace pgsink
