#include "api/call.h"
#include "run/control.h"
#include "run/followed_server.h"
#include "store/server/boundary.h"
#include "store/server/server_status.h"
#include "store/server/shim/follow.h"

namespace pgsink::api {

void follow(const Arguments& arguments, Result& /*result*/) { start_following(arguments.server()); }

void pause(const Arguments& arguments, Result& /*result*/) { stop_following(arguments.server()); }

void run(const Arguments& arguments, Result& /*result*/) {
  const Oid server = arguments.server().oid;
  show_following(key_of(server), Following::InSession);
  follow_server(server, RunOptions{arguments.list(1), arguments.flag(2)});
}

}  // namespace pgsink::api

bool pgsink_core_become_follower(const PgsinkAssignment* assignment, bool* needed,
                                 PgsinkError* error) {
  return pgsink::enter_core(error, [&] {
    *needed = pgsink::show_following({assignment->database, assignment->server},
                                     pgsink::Following::InBackground);
  });
}

bool pgsink_core_follow(uint32_t server, PgsinkError* error) {
  return pgsink::enter_core(error, [&] { pgsink::follow_server(server, std::nullopt); });
}

bool pgsink_core_resume_followers(PgsinkError* error) {
  return pgsink::enter_core(error, pgsink::resume_followers);
}
