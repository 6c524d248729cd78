#include "store/server/shim/shim.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "storage/shmem.h"
#include "storage/spin.h"

#include "store/server/shim/board.h"

// Small enough for the spare shared memory that every server has, so no preloading is needed.
typedef struct Board {
  slock_t lock;
  PgsinkNotice notices[PGSINK_BOARD_SIZE];
} Board;

static Board* board = NULL;
static bool wake_at_commit = false;

static bool is_rival(const PgsinkNotice* ours, const PgsinkNotice* theirs) {
  return ours->following == PGSINK_IN_BACKGROUND && theirs->following == PGSINK_IN_BACKGROUND &&
         theirs->database == ours->database && theirs->server == ours->server;
}

bool pgsink_host_post(const PgsinkNotice* notice) {
  if (board == NULL) return false;
  const bool stays_up = notice->following != PGSINK_NOT_FOLLOWING || notice->table[0] != '\0';
  PgsinkNotice* place = NULL;
  bool has_rival = false;
  SpinLockAcquire(&board->lock);
  for (PgsinkNotice* other = board->notices; other < board->notices + PGSINK_BOARD_SIZE; ++other) {
    if (other->pid == MyProcPid || (other->pid == 0 && place == NULL)) place = other;
    if (other->pid != MyProcPid && is_rival(notice, other)) has_rival = true;
  }
  const bool posted = place != NULL && !has_rival;
  if (posted) {
    *place = stays_up ? *notice : (PgsinkNotice){0};
    place->pid = stays_up ? MyProcPid : 0;
  }
  SpinLockRelease(&board->lock);
  return posted;
}

static void take_notice_down(int code, Datum argument) { pgsink_host_post(&(PgsinkNotice){0}); }

static void copy_board(PgsinkNotice* notices) {
  SpinLockAcquire(&board->lock);
  memcpy(notices, board->notices, sizeof board->notices);
  SpinLockRelease(&board->lock);
}

static void end_transaction(XactEvent event, void* argument) {
  if (!wake_at_commit || event == XACT_EVENT_PRE_COMMIT) return;
  wake_at_commit = false;
  if (event != XACT_EVENT_COMMIT) return;
  PgsinkNotice notices[PGSINK_BOARD_SIZE];
  copy_board(notices);
  for (int i = 0; i < PGSINK_BOARD_SIZE; ++i) {
    PGPROC* process =
        notices[i].database == MyDatabaseId ? BackendPidGetProc(notices[i].pid) : NULL;
    if (process != NULL) SetLatch(&process->procLatch);
  }
}

static void open_board(void) {
  if (board != NULL) return;
  bool found = false;
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  board = ShmemInitStruct("pgsink board", sizeof(Board), &found);
  if (!found) {
    memset(board, 0, sizeof(Board));
    SpinLockInit(&board->lock);
  }
  LWLockRelease(AddinShmemInitLock);
  on_shmem_exit(take_notice_down, 0);
  RegisterXactCallback(end_transaction, NULL);
}

bool pgsink_host_open_board(void) { RETURN_CAUGHT(open_board()); }

bool pgsink_host_read_board(PgsinkNotice* notices) {
  RETURN_CAUGHT(open_board(); copy_board(notices));
}

bool pgsink_host_wake_followers_at_commit(void) {
  RETURN_CAUGHT(open_board(); wake_at_commit = true);
}
