#include "store/server/follow.h"

#include <algorithm>

#include "store/server/boundary.h"
#include "store/server/shim/board.h"
#include "store/server/shim/follow.h"

namespace pgsink::host {

void transaction(const Body& body) {
  Callback callback(body);
  callback.check(pgsink_host_transaction(decltype(callback)::call, &callback));
}

bool wait(const std::vector<int>& descriptors, std::chrono::steady_clock::time_point until) {
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(until - std::chrono::steady_clock::now());
  bool signalled = false;
  check_host(pgsink_host_wait(descriptors.data(), static_cast<int>(descriptors.size()),
                              std::max<long>(left.count(), 0), &signalled));
  return signalled;
}

void show_activity(bool busy, const std::string& line) {
  check_host(pgsink_host_show_activity(busy, line.c_str()));
}

bool start_follower(Oid server, Oid owner, const std::string& name) {
  bool started = false;
  check_host(pgsink_host_start_follower(server, owner, name.c_str(), &started));
  return started;
}

void wake_followers_at_commit() { check_host(pgsink_host_wake_followers_at_commit()); }

}  // namespace pgsink::host
