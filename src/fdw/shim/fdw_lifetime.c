// Ends scans on abort, when PostgreSQL does not call EndForeignScan.
#include "fdw/shim/fdw.h"

#include "lib/ilist.h"
#include "utils/resowner.h"

typedef struct LiveScan {
  dlist_node link;
  ResourceOwner owner;
  MemoryContextCallback callback;
  PgsinkScan* scan;
} LiveScan;

static dlist_head live_scans = DLIST_STATIC_INIT(live_scans);

static void destroy_scan(void* argument) {
  LiveScan* live = argument;
  dlist_delete(&live->link);
  pgsink_core_scan_destroy(live->scan);
}

// A cursor that fails in a subtransaction keeps its memory until the whole transaction ends.
static void close_aborted_scans(ResourceReleasePhase phase, bool is_commit, bool is_top_level,
                                void* argument) {
  if (phase != RESOURCE_RELEASE_BEFORE_LOCKS) return;
  dlist_iter each;
  dlist_foreach(each, &live_scans) {
    LiveScan* live = dlist_container(LiveScan, link, each.cur);
    if (live->owner != CurrentResourceOwner) continue;
    live->owner = NULL;
    if (!is_commit && live->scan != NULL) pgsink_core_scan_close(live->scan);
  }
}

PgsinkScan* pgsink_create_scan(const PgsinkScanSetup* setup) {
  static bool registered = false;
  if (!registered) RegisterResourceReleaseCallback(close_aborted_scans, NULL);
  registered = true;
  pgsink_prepare_process();

  LiveScan* live = palloc(sizeof(LiveScan));
  *live = (LiveScan){.owner = CurrentResourceOwner, .callback = {destroy_scan, live}};
  dlist_push_head(&live_scans, &live->link);
  MemoryContextRegisterResetCallback(CurrentMemoryContext, &live->callback);
  PgsinkError error;
  if (!pgsink_core_scan_create(setup, &live->scan, &error)) pgsink_raise(&error);
  return live->scan;
}
