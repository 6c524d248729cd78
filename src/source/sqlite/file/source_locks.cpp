#include "source/sqlite/file/source_locks.h"

#include <atomic>
#include <utility>

#include "source/sqlite/file/wal.h"

namespace pgsink {
namespace {

std::atomic<int> databases_locked = 0;

}  // namespace

// A writer that waits for readers to leave keeps new ones out with the pending lock. But it may be
// waiting for a cursor of this very session, which cannot end while we wait for the writer.
bool SourceLocks::lock_database() {
  if (databases_locked == 0 && database_.has_exclusive_lock(kPendingLock)) return false;
  holds_database_ = database_.lock(kSharedLock);
  if (holds_database_) ++databases_locked;
  return holds_database_;
}

bool SourceLocks::take() {
  const std::lock_guard guard(mutex_);
  wanted_ = true;
  if (locks_database_ && !holds_database_ && !lock_database()) return false;
  holds_shm_ = shm_.lock(kWalReadLock);
  return holds_shm_ || !shm_.exists();
}

void SourceLocks::extend_to_new_shm() {
  const std::lock_guard guard(mutex_);
  if (!wanted_ || holds_shm_) return;
  shm_.open_if_new();
  holds_shm_ = shm_.lock(kWalReadLock);
}

void SourceLocks::release() {
  const std::lock_guard guard(mutex_);
  wanted_ = false;
  if (std::exchange(holds_shm_, false)) shm_.unlock(kWalReadLock);
  if (!std::exchange(holds_database_, false)) return;
  database_.unlock(kSharedLock);
  --databases_locked;
}

}  // namespace pgsink
