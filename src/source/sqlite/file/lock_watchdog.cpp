#include "source/sqlite/file/lock_watchdog.h"

#include <utility>

#include "base/host_process.h"

namespace pgsink {
namespace {

constexpr std::chrono::milliseconds kPoll(10);

}  // namespace

LockWatchdog::LockWatchdog(std::shared_ptr<const FileImage> image)
    : image_(std::move(image)), worker_([this] { watch(); }, [this] { stop(); }) {}

void LockWatchdog::watch() {
  std::unique_lock lock(mutex_);
  bool was_waiting = false;
  bool holds_locks = true;
  while (!stopped_.wait_for(lock, kPoll, [this] { return is_stopping_; })) {
    // A wait that is seen only once may be a brief one, which is not worth losing a long read.
    const bool is_waiting = pgsink_process.waits_for_lock();
    if (std::exchange(was_waiting, is_waiting) && is_waiting) {
      image_->locks()->release();
      holds_locks = false;
    } else if (!holds_locks) {
      holds_locks = image_->locks()->take();
    }
  }
}

void LockWatchdog::stop() {
  const std::lock_guard lock(mutex_);
  is_stopping_ = true;
  stopped_.notify_one();
}

}  // namespace pgsink
