#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sink/store.h"
#include "store/server/shim/board.h"

namespace pgsink::host {

// Those of this database.
std::vector<PgsinkNotice> notices();

// A background follower if the server has one, or else a session that follows it.
std::optional<PgsinkNotice> follower_of(Oid server);
bool has_background_follower(Oid server);

void show_progress(Oid server, const std::string& table, int64_t done,
                   std::optional<int64_t> estimated);

// Returns false if another background follower has the server.
bool show_following(Oid database, Oid server, PgsinkFollowing how);

// These touch only pgsink's own shared memory, so a destructor may call them.
void show_current(int64_t instant) noexcept;
void clear_progress() noexcept;
void clear_following() noexcept;

}  // namespace pgsink::host
