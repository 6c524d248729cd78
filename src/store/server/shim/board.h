// What running loads and followers show to other sessions, in shared memory. Nothing on it outlives
// a process, and nothing depends on it but what the views say.
#pragma once

#include "store/server/shim/host.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { PGSINK_BOARD_SIZE = 128, PGSINK_NAME_SIZE = 64 };

typedef enum PgsinkFollowing {
  PGSINK_NOT_FOLLOWING,
  PGSINK_IN_BACKGROUND,
  PGSINK_IN_SESSION
} PgsinkFollowing;

typedef struct PgsinkNotice {
  int pid;  // 0 in a free place
  uint32_t database;
  uint32_t server;
  PgsinkFollowing following;
  int64_t following_since;  // both are timestamptz
  int64_t current_at;
  char table[PGSINK_NAME_SIZE];  // being loaded; empty for none
  int64_t rows_done;
  int64_t rows_estimated;  // -1 if unknown
} PgsinkNotice;

// Must have succeeded before a notice is posted.
bool pgsink_host_open_board(void);

// Replaces this process's notice; one that is neither following nor loading is taken down. Cannot
// raise. Returns false if the board is full, or the server has a background follower already.
bool pgsink_host_post(const PgsinkNotice* notice);

// Copies all PGSINK_BOARD_SIZE places.
bool pgsink_host_read_board(PgsinkNotice* notices);

// Wakes this database's followers if the transaction commits.
bool pgsink_host_wake_followers_at_commit(void);

#ifdef __cplusplus
}
#endif
