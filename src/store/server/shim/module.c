// Loading and leaving.
#include "store/server/shim/shim.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/ipc.h"

#include "store/server/shim/core.h"
#include "store/server/shim/interrupts.h"
#include "store/server/shim/process.h"
#include "store/server/shim/shortcuts.h"

PG_MODULE_MAGIC;

bool pgsink_preloaded = false;

static void stop_threads(int code, Datum argument) { pgsink_core_stop_threads(); }

// Not in _PG_init: a backend forgets the exit hooks that it inherits from the postmaster.
void pgsink_prepare_process(void) {
  static bool prepared = false;
  if (!prepared) on_proc_exit(stop_threads, 0);
  prepared = true;
}

PGDLLEXPORT void _PG_init(void);  // NOLINT(bugprone-reserved-identifier)
void _PG_init(void) {
  pgsink_describe_process();
  pgsink_core_start(pgsink_interrupt_pending);
  pgsink_define_direct_pages();
  pgsink_preloaded = process_shared_preload_libraries_in_progress;
  if (pgsink_preloaded && !IsBinaryUpgrade) pgsink_register_launcher();
}
