// The fate of the transaction: its id, its WAL and its end.
#include "store/server/shim/shim.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "utils/memutils.h"

#include "store/server/shim/durability.h"

typedef struct Watcher {
  SubTransactionId scope;
  PgsinkEnding ending;
  void* context;
  struct Watcher* earlier;
} Watcher;

static Watcher* latest = NULL;

uint64_t pgsink_host_transaction_id(void) {
  return U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
}

uint64_t pgsink_host_wal_written(void) { return Max(XactLastRecEnd, XactLastCommitEnd); }

bool pgsink_host_flush_wal(uint64_t up_to) { RETURN_CAUGHT(XLogFlush(up_to)); }

void pgsink_host_commit_durably(void) { ForceSyncCommit(); }

// Ids only grow, so the scopes from `first` on are that one and those inside it.
static void tell_watchers(SubTransactionId first, bool aborted) {
  while (latest != NULL && latest->scope >= first) {
    const Watcher watcher = *latest;
    pfree(latest);
    latest = watcher.earlier;
    watcher.ending(watcher.context, aborted);
  }
}

static void transaction_event(XactEvent event, void* unused) {
  if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_PREPARE || event == XACT_EVENT_ABORT) {
    tell_watchers(TopSubTransactionId, event == XACT_EVENT_ABORT);
  }
}

static void subtransaction_event(SubXactEvent event, SubTransactionId scope,
                                 SubTransactionId parent, void* unused) {
  if (event == SUBXACT_EVENT_ABORT_SUB) tell_watchers(scope, true);
}

static void watch(PgsinkEnding ending, void* context) {
  static bool registered = false;
  if (!registered) {
    RegisterXactCallback(transaction_event, NULL);
    RegisterSubXactCallback(subtransaction_event, NULL);
    registered = true;
  }
  Watcher* watcher = MemoryContextAlloc(TopMemoryContext, sizeof(Watcher));
  *watcher = (Watcher){GetCurrentSubTransactionId(), ending, context, latest};
  latest = watcher;
}

bool pgsink_host_on_ending(PgsinkEnding ending, void* context) {
  RETURN_CAUGHT(watch(ending, context));
}
