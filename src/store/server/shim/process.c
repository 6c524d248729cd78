// Tells the core about the backend that it runs in.
#include "store/server/shim/shim.h"

#include "storage/fd.h"
#include "storage/proc.h"
#include "utils/wait_event.h"

#include "base/host_process.h"
#include "store/server/shim/process.h"

static bool waits_for_lock(void) {
  const uint32 wait_class_mask = 0xFF000000U;
  const PGPROC* process = MyProc;
  return process != NULL &&
         (*(const volatile uint32*)&process->wait_event_info & wait_class_mask) == PG_WAIT_LOCK;
}

void pgsink_describe_process(void) {
  pgsink_process = (PgsinkProcess){waits_for_lock, AcquireExternalFD, ReleaseExternalFD, false};
}
