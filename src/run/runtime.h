#pragma once

#include <string>
#include <vector>

#include "sink/server.h"
#include "source/pacer.h"

namespace pgsink {

// What following needs of the process that it runs in: transactions, waits and other processes.
class Runtime {
 public:
  virtual ~Runtime() = default;

  // Runs the body in a transaction of its own. If it throws, its work is undone first.
  virtual void transaction(const Body& body) = 0;

  // Waits until a descriptor is readable, or the time has come. Returns true if it was woken.
  virtual bool wait(const std::vector<int>& descriptors, Clock::time_point until) = 0;

  // Sets this process's line in pg_stat_activity.
  virtual void show_activity(bool busy, const std::string& line) = 0;

  // The follower begins once the caller's transaction is over. Returns false if no worker slot is
  // free.
  virtual bool start_follower(const Server& server) = 0;
  // Has the launcher start it as soon as a slot is free. Returns false if there is no launcher.
  virtual bool queue_follower(const Server& server) = 0;

  virtual void wake_followers_at_commit() = 0;

  // Cancels the pass of the server's background follower.
  virtual void ask_to_give_way(const Server& server) = 0;
  // Whether this process was asked to since the last call.
  virtual bool was_asked_to_give_way() = 0;
};

void use_runtime(Runtime& chosen);
Runtime& runtime();

}  // namespace pgsink
