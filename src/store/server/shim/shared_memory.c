// The memory is a dynamic segment, whose handle is kept in a file. The spare room in the main
// segment would not do without preloading: one transaction that takes many locks uses it up for
// good.
#include "store/server/shim/shim.h"

#include <signal.h>

#include "access/xlog.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/dsm.h"
#include "storage/fd.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "storage/procarray.h"

#include "store/server/shim/shared_memory.h"

#define HANDLE_FILE PG_STAT_TMP_DIR "/pgsink.segment"
#define SIGNATURE UINT64CONST(0x706773696e6b0001)

typedef struct Segment {
  uint64 signature;
  size_t size;
  LWLock lock;
  uint64 memory[FLEXIBLE_ARRAY_MEMBER];
} Segment;

static Segment* shared = NULL;
static void (*exit_hook)(void) = NULL;

// After a restart the file names a segment that is gone, or by chance is somebody else's.
static dsm_segment* find_segment(size_t size) {
  FILE* file = AllocateFile(HANDLE_FILE, PG_BINARY_R);
  if (file == NULL && errno == ENOENT) return NULL;
  if (file == NULL) {
    ereport(ERROR, (errcode_for_file_access(), errmsg("could not read \"%s\": %m", HANDLE_FILE)));
  }
  dsm_handle handle = DSM_HANDLE_INVALID;
  const bool has_handle = fread(&handle, sizeof handle, 1, file) == 1;
  FreeFile(file);
  dsm_segment* segment = has_handle && dsm_find_mapping(handle) == NULL ? dsm_attach(handle) : NULL;
  if (segment == NULL) return NULL;
  const Segment* found = dsm_segment_address(segment);
  if (found->signature == SIGNATURE && found->size == size) return segment;
  dsm_detach(segment);
  return NULL;
}

static dsm_segment* create_segment(size_t size) {
  dsm_segment* segment = dsm_create(sizeof(Segment) + size, 0);
  Segment* created = dsm_segment_address(segment);
  *created = (Segment){.signature = SIGNATURE, .size = size};
  memset(created->memory, 0, size);
  LWLockInitialize(&created->lock, LWLockNewTrancheId());

  const dsm_handle handle = dsm_segment_handle(segment);
  FILE* file = AllocateFile(HANDLE_FILE, PG_BINARY_W);
  if (file == NULL || fwrite(&handle, sizeof handle, 1, file) != 1 || FreeFile(file) != 0) {
    ereport(ERROR, (errcode_for_file_access(), errmsg("could not write \"%s\": %m", HANDLE_FILE)));
  }
  dsm_pin_segment(segment);
  return segment;
}

static void detach(dsm_segment* segment, Datum unused) { exit_hook(); }

static void* attach(size_t size) {
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  dsm_segment* segment = find_segment(size);
  if (segment == NULL) segment = create_segment(size);
  LWLockRelease(AddinShmemInitLock);
  dsm_pin_mapping(segment);
  shared = dsm_segment_address(segment);
  LWLockRegisterTranche(shared->lock.tranche, "pgsink");
  on_dsm_detach(segment, detach, 0);
  return shared->memory;
}

bool pgsink_host_attach_shared(size_t size, void (*on_exit)(void), void** memory) {
  exit_hook = on_exit;
  RETURN_CAUGHT(*memory = attach(size));
}

void pgsink_host_lock_shared(void) { LWLockAcquire(&shared->lock, LW_EXCLUSIVE); }

void pgsink_host_unlock_shared(void) { LWLockRelease(&shared->lock); }

int pgsink_host_process_limit(void) { return MaxBackends; }

int pgsink_host_process_number(void) { return (int)(MyProc - ProcGlobal->allProcs); }

bool pgsink_host_is_standby(void) { return RecoveryInProgress(); }

void pgsink_host_wake(int pid) {
  PGPROC* process = BackendPidGetProc(pid);
  if (process != NULL) SetLatch(&process->procLatch);
}

void pgsink_host_cancel(int pid) { kill(pid, SIGINT); }
