#include "source/sqlite/file/lock_watchdog.h"

#include <utility>

#include "base/host_process.h"

namespace pgsink {
namespace {

constexpr std::chrono::milliseconds kPoll(10);
constexpr std::chrono::seconds kLongestSlowRead(3);
// A disk copies the file many times as fast.
constexpr double kSlowBytesASecond = 20 << 20;

}  // namespace

LockWatchdog::LockWatchdog(std::shared_ptr<const FileImage> image)
    : image_(std::move(image)), worker_([this] { watch(); }, [this] { stop(); }) {}

void LockWatchdog::watch() {
  std::unique_lock lock(mutex_);
  bool was_waiting = false;
  bool holds_locks = true;
  bool may_move = pgsink_process.has_remote_target;
  while (!stopped_.wait_for(lock, kPoll, [this] { return is_stopping_.load(); })) {
    // A wait that is seen only once may be a brief one, which is not worth losing a long read.
    const bool is_waiting = pgsink_process.waits_for_lock();
    if (std::exchange(was_waiting, is_waiting) && is_waiting) {
      image_->locks()->release();
      holds_locks = false;
    } else if (!holds_locks) {
      holds_locks = image_->locks()->take();
    } else if (may_move && is_drawn_out()) {
      may_move = false;
      if (move_image()) return image_->locks()->release();
    }
  }
}

bool LockWatchdog::is_drawn_out() const {
  const std::chrono::duration<double> held = std::chrono::steady_clock::now() - began_;
  return held > kLongestSlowRead &&
         static_cast<double>(image_->bytes_read()) < kSlowBytesASecond * held.count();
}

bool LockWatchdog::move_image() {
  try {
    if (!image_->move_to_temporary_file(is_stopping_)) return false;
    // Reads that began before the move must be proven too, while the locks still protect them.
    std::this_thread::sleep_for(kPoll);
    image_->require_intact();
    return true;
  } catch (const std::exception&) {
    return false;  // the pass meets the same failure
  }
}

void LockWatchdog::stop() {
  is_stopping_ = true;
  const std::lock_guard lock(mutex_);
  stopped_.notify_one();
}

}  // namespace pgsink
