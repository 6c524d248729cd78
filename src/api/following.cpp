#include "api/call.h"
#include "run/control.h"
#include "run/follower.h"
#include "store/server/board.h"
#include "store/server/boundary.h"
#include "store/server/shim/follow.h"

namespace pgsink::api {

void follow(const Arguments& arguments, Result& /*result*/) { start_following(arguments.server()); }

void pause(const Arguments& arguments, Result& /*result*/) { stop_following(arguments.server()); }

void run(const Arguments& arguments, Result& /*result*/) {
  const Oid server = arguments.server().oid;
  host::show_following(store().session().database, server, PGSINK_IN_SESSION);
  Follower(server, Follower::Audience{arguments.list(1), arguments.flag(2)}).run();
}

}  // namespace pgsink::api

bool pgsink_core_take_place(uint32_t database, uint32_t server, bool* taken, PgsinkError* error) {
  return pgsink::enter_core(error, [&] {
    *taken = pgsink::host::show_following(database, server, PGSINK_IN_BACKGROUND);
  });
}

bool pgsink_core_follow(uint32_t server, PgsinkError* error) {
  return pgsink::enter_core(error, [&] { pgsink::Follower(server, std::nullopt).run(); });
}

bool pgsink_core_resume_followers(PgsinkError* error) {
  return pgsink::enter_core(error, pgsink::resume_followers);
}
