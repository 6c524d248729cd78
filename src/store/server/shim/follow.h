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

enum { PGSINK_NAME_SIZE = 64 };

// What a background follower is to follow.
typedef struct PgsinkAssignment {
  uint32_t database;
  uint32_t owner;
  uint32_t server;
  char name[PGSINK_NAME_SIZE];
} PgsinkAssignment;

// Returns once the worker shows itself as following, or has ended. It begins to work when the
// caller's transaction is over. `started` is false if no worker slot is free.
bool pgsink_host_start_follower(const PgsinkAssignment* assignment, bool* started);

// `needed` is false if the server has a background follower already.
bool pgsink_core_become_follower(const PgsinkAssignment* assignment, bool* needed,
                                 PgsinkError* error);
bool pgsink_core_is_following(int pid);
bool pgsink_core_follow(uint32_t server, PgsinkError* error);

bool pgsink_core_become_launcher(int pid, PgsinkError* error);
// Queues a follower for each followed server of this database.
bool pgsink_core_resume_followers(PgsinkError* error);
// Returns false if the queue is empty.
bool pgsink_core_next_queued_follower(PgsinkAssignment* assignment);

#ifdef __cplusplus
}
#endif
