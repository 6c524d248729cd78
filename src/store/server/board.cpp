#include "store/server/board.h"

#include "store/server/boundary.h"
#include "values/time.h"

namespace pgsink::host {
namespace {

PgsinkNotice own{};

bool post(Oid database, Oid server) {
  check_host(pgsink_host_open_board());
  own.database = database;
  own.server = server;
  return pgsink_host_post(&own);
}

}  // namespace

std::vector<PgsinkNotice> notices() {
  std::vector<PgsinkNotice> all(PGSINK_BOARD_SIZE);
  check_host(pgsink_host_read_board(all.data()));
  const Oid database = store().session().database;
  std::erase_if(all, [&](const PgsinkNotice& notice) { return notice.database != database; });
  return all;
}

std::optional<PgsinkNotice> follower_of(Oid server) {
  std::optional<PgsinkNotice> found;
  for (const PgsinkNotice& notice : notices()) {
    if (notice.server != server || notice.following == PGSINK_NOT_FOLLOWING) continue;
    if (!found || notice.following == PGSINK_IN_BACKGROUND) found = notice;
  }
  return found;
}

bool has_background_follower(Oid server) {
  const std::optional<PgsinkNotice> follower = follower_of(server);
  return follower && follower->following == PGSINK_IN_BACKGROUND;
}

void show_progress(Oid server, const std::string& table, int64_t done,
                   std::optional<int64_t> estimated) {
  own.table[table.copy(own.table, sizeof own.table - 1)] = '\0';
  own.rows_done = done;
  own.rows_estimated = estimated.value_or(-1);
  post(store().session().database, server);
}

bool show_following(Oid database, Oid server, PgsinkFollowing how) {
  own = {.following = how, .following_since = current_instant()};
  return post(database, server);
}

void show_current(int64_t instant) noexcept {
  own.current_at = instant;
  pgsink_host_post(&own);
}

void clear_progress() noexcept {
  if (std::exchange(own.table[0], '\0') != '\0') pgsink_host_post(&own);
}

void clear_following() noexcept {
  own = {};
  pgsink_host_post(&own);
}

}  // namespace pgsink::host
