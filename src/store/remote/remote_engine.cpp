#include "store/remote/remote_engine.h"

#include <poll.h>

#include <algorithm>
#include <utility>

#include "base/host_process.h"

namespace pgsink::remote {

RemoteEngine::RemoteEngine(std::string dsn, RemoteStore::Listener listener)
    : store_(std::move(dsn), std::move(listener)) {
  use_store(store_);
  use_shared_status(status_);
  use_runtime(*this);
  // A silent network counts as a wait for a lock, so that a long read lets go of the source.
  static RemoteStore* watched = nullptr;
  watched = &store_;
  pgsink_process.waits_for_lock = [] { return watched->is_stalled(); };
  pgsink_process.has_remote_target = true;
}

void RemoteEngine::begin_following() {
  store_.keep_descriptions();
  status_.begin_following();
}

bool RemoteEngine::wait(const std::vector<int>& descriptors, Clock::time_point until) {
  std::vector<pollfd> watched;
  for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN, 0});
  // Another thread may get the signal that is to end the wait.
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now());
  poll(watched.data(), watched.size(),
       static_cast<int>(std::clamp<int64_t>(left.count(), 0, 1000)));
  store_.check_interrupts();
  return false;
}

}  // namespace pgsink::remote
