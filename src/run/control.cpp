#include "run/control.h"

#include <fmt/core.h>

#include "run/pass.h"
#include "store/server/board.h"
#include "store/server/follow.h"

namespace pgsink {
namespace {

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

}  // namespace

void launch_follower(const Server& server) {
  require_login(server);
  if (host::has_background_follower(server.oid)) return;
  if (!host::start_follower(server.oid, server.owner, server.name())) {
    throw Error(
        sqlstate::kConfigurationLimit,
        fmt::format("no background worker slot is free to follow server \"{}\"", server.name()),
        "Raise max_worker_processes, and restart PostgreSQL.");
  }
}

void start_following(const Server& server) {
  server.as_owner([&] {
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
  server.as_owner([&] {
    if (!is_followed(server)) return;
    const Target target(server, Intent::Write);
    SourceState state = lock_source_state(target);
    state.followed_by.clear();
    if (state.halt == Halt::None) state.last_error.clear();
    write_source_state(target, state);
    host::wake_followers_at_commit();
  });
}

bool is_followed(const Server& server) {
  const std::optional<SourceState> state = read_source_state(Target(server, Intent::Read));
  return state && state->is_followed(server);
}

void resume_followers() {
  std::vector<Server> servers;
  host::transaction([&] { servers = all_servers(); });
  for (const Server& server : servers) {
    try {
      host::transaction([&] {
        server.as_owner([&] {
          if (is_followed(server)) launch_follower(server);
        });
      });
    } catch (const Error& error) {
      store().warn(error);
    }
  }
}

}  // namespace pgsink
