#include "store/remote/local_status.h"

#include <unistd.h>

#include "sink/server.h"

namespace pgsink::remote {

void LocalStatus::begin_following() {
  const std::lock_guard lock(mutex_);
  follower_ = {.pid = getpid(), .since = current_instant()};
}

std::optional<FollowerStatus> LocalStatus::follower_of(Oid server) {
  const std::lock_guard lock(mutex_);
  return server == kOwnServer ? follower_ : std::nullopt;
}

void LocalStatus::show_current(Instant instant) noexcept {
  const std::lock_guard lock(mutex_);
  if (follower_) follower_->current_at = instant;
}

void LocalStatus::clear_following() noexcept {
  const std::lock_guard lock(mutex_);
  follower_.reset();
}

void LocalStatus::add_failure(Oid /*server*/, const Failure& failure) noexcept {
  // However long the target is away, the list stays short.
  constexpr size_t kMostFailures = 20;
  const std::lock_guard lock(mutex_);
  failures_.push_back(failure);
  if (failures_.size() <= kMostFailures) return;
  failures_[1].count += failures_[0].count;
  failures_.erase(failures_.begin());
}

std::vector<Failure> LocalStatus::unstored_failures(Oid server) {
  const std::lock_guard lock(mutex_);
  return server == kOwnServer ? failures_ : std::vector<Failure>();
}

void LocalStatus::mark_stored(Oid /*server*/, int64_t count) {
  const std::lock_guard lock(mutex_);
  std::vector<Failure> stored;
  for (; count > 0 && !failures_.empty(); failures_.erase(failures_.begin())) {
    count -= stored.emplace_back(failures_.front()).count;
  }
  store().on_abort([this, stored] {
    const std::lock_guard relock(mutex_);
    failures_.insert(failures_.begin(), stored.begin(), stored.end());
  });
}

}  // namespace pgsink::remote
