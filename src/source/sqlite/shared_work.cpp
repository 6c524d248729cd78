#include "source/sqlite/shared_work.h"

namespace pgsink {

SharedWork::SharedWork(std::vector<ReadJob> jobs, Snapshot& snapshot)
    : jobs_(std::move(jobs)), done_(jobs_.size()), snapshot_(snapshot) {
  Snapshot* twin = snapshot.twin();
  if (twin == nullptr || jobs_.size() < 2) return;
  snapshot.shrink_cache();
  const auto help = [this, twin] {
    twin->shrink_cache();
    while (run_next(*twin)) continue;
    twin->require_intact();
  };
  helper_.emplace(help, [twin] { twin->abandon(); });
}

bool SharedWork::run_next(Snapshot& snapshot) {
  const size_t job = next_++;
  if (job >= jobs_.size()) return false;
  jobs_[job](snapshot);
  done_[job] = true;
  return true;
}

void SharedWork::complete(size_t count) {
  for (size_t job = 0; job < count; ++job) {
    while (!done_[job] && run_next(snapshot_)) continue;
    if (!done_[job]) helper_.value().finish();
  }
}

void SharedWork::finish() {
  complete(jobs_.size());
  if (helper_) helper_->finish();
  snapshot_.require_intact();
}

}  // namespace pgsink
