#pragma once

#include <string>

#include "run/runtime.h"
#include "store/remote/local_status.h"
#include "store/remote/remote_store.h"

namespace pgsink::remote {

// Makes this process run the engine itself, against a target that it reaches over libpq. A process
// has at most one.
class RemoteEngine : public Runtime {
 public:
  RemoteEngine(std::string dsn, RemoteStore::Listener listener);

  // Turns the process into a follower, for follow_server().
  void begin_following();

  void transaction(const Body& body) override { store_.transaction(body); }
  bool wait(const std::vector<int>& descriptors, Clock::time_point until) override;
  void show_activity(bool /*busy*/, const std::string& /*line*/) override {}

  // There are no background followers here. One in the server takes turns with us at the state row.
  bool start_follower(const Server& /*server*/) override { return false; }
  bool queue_follower(const Server& /*server*/) override { return false; }
  void wake_followers_at_commit() override {}
  void ask_to_give_way(const Server& /*server*/) override {}
  bool was_asked_to_give_way() override { return false; }

 private:
  RemoteStore store_;
  LocalStatus status_;
};

}  // namespace pgsink::remote
