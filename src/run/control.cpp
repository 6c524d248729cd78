#include "run/control.h"

#include <fmt/core.h>

#include "run/failures.h"
#include "run/pass.h"
#include "run/runtime.h"
#include "sink/schema_lock.h"

namespace pgsink {
namespace {

// An ordinary pass ends within this time, so only a long or stuck one is cancelled.
constexpr const char* kPatienceWithFollower = "500ms";

// A worker that cannot connect could only say so in the log.
void require_login(const Server& server) {
  std::string remedy;
  Query(
      "SELECT CASE WHEN NOT rolcanlogin THEN format('ALTER ROLE %I LOGIN', rolname)"
      " WHEN NOT has_database_privilege(oid, current_database(), 'CONNECT')"
      " THEN format('GRANT CONNECT ON DATABASE %I TO %I', current_database(), rolname) END"
      " FROM pg_roles WHERE oid = $1::oid")
      .integer(server.owner)
      .run([&](RowView row) { remedy = row.text(0); });
  if (remedy.empty()) return;
  throw Error(
      sqlstate::kNotInPrerequisiteState,
      fmt::format("the owner of server \"{}\" cannot log in, and its follower runs as that role",
                  server.name()),
      fmt::format("Run {}, or give the server another owner.", remedy));
}

bool has_background_follower(const Server& server) {
  const std::optional<FollowerStatus> follower = shared_status().follower_of(server.oid);
  return follower && follower->in_background;
}

void launch_follower(const Server& server) {
  require_login(server);
  if (has_background_follower(server) || runtime().start_follower(server)) return;
  throw Error(
      sqlstate::kConfigurationLimit,
      fmt::format("no background worker slot is free to follow server \"{}\"", server.name()),
      "Raise max_worker_processes, and restart PostgreSQL.");
}

}  // namespace

void relaunch_follower(const Server& server) {
  require_login(server);
  if (!runtime().queue_follower(server)) launch_follower(server);
}

void overtake_follower(const Server& server) {
  if (!has_background_follower(server)) return;
  try {
    store().subtransaction([&] {
      server.as_owner([&] {
        store().set("lock_timeout", kPatienceWithFollower);
        lock_source_state(Target(server, Intent::Write));
      });
    });
  } catch (const StoreError& error) {
    if (error.sqlstate != sqlstate::kLockNotAvailable) throw;
    runtime().ask_to_give_way(server);
  }
}

void start_following(const Server& server) {
  taking_turns(server, [&] {
    const Target target(server, Intent::Write);
    // A follower that is leaving holds this too, so we see it either stay or gone.
    SourceState state = lock_source_state(target);
    require_not_stopped(server, state);
    state.followed_by = server.identity();
    write_source_state(target, state);
    launch_follower(server);
  });
}

void stop_following(const Server& server) {
  taking_turns(server, [&] {
    if (!is_followed(server)) return;
    overtake_follower(server);
    const Target target(server, Intent::Write);
    SourceState state = lock_source_state(target);
    state.followed_by.clear();
    take_failures(target, state);
    if (state.halt == Halt::None) state.last_error.clear();
    write_source_state(target, state);
    runtime().wake_followers_at_commit();
  });
}

bool is_followed(const Server& server) {
  const std::optional<SourceState> state = read_source_state(Target(server, Intent::Read));
  return state && state->is_followed(server);
}

void resume_followers() {
  std::vector<Server> servers;
  runtime().transaction([&] { servers = all_servers(); });
  for (const Server& server : servers) {
    try {
      runtime().transaction([&] {
        server.as_owner([&] {
          if (is_followed(server)) relaunch_follower(server);
        });
      });
    } catch (const Error& error) {
      store().warn(error);
    }
  }
}

}  // namespace pgsink
