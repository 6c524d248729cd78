// What a follower asks of PostgreSQL, and the entries that run one. The rules of host.h hold.
#pragma once

#include "store/server/shim/host.h"

#ifdef __cplusplus
extern "C" {
#endif

// Runs the body in a READ COMMITTED transaction of its own, and commits without waiting for the
// disk. If the body fails its work is undone, and more can be asked.
bool pgsink_host_transaction(PgsinkBody body, void* context);

// Until a descriptor is readable, the time is up, or the process is signalled.
bool pgsink_host_wait(const int* descriptors, int count, long milliseconds, bool* signalled);

// The process's line in pg_stat_activity.
bool pgsink_host_show_activity(bool busy, const char* line);

// Returns once the worker has taken its place on the board, or has ended. It begins to work when
// the caller's transaction is over. `started` is false if no worker slot is free.
bool pgsink_host_start_follower(uint32_t server, uint32_t owner, const char* name, bool* started);

// False if it is not needed, because the server has a background follower.
bool pgsink_core_take_place(uint32_t database, uint32_t server, bool* taken, PgsinkError* error);
bool pgsink_core_follow(uint32_t server, PgsinkError* error);
bool pgsink_core_resume_followers(PgsinkError* error);

#ifdef __cplusplus
}
#endif
