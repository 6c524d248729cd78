// A follower's transactions and waits, in a background worker or in a procedure.
#include "store/server/shim/shim.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "store/server/shim/follow.h"

// A procedure is never outside a transaction: each commit begins the next.
static bool in_procedure(void) {
  return MyBgworkerEntry == NULL || strcmp(MyBgworkerEntry->bgw_library_name, "pgsink") != 0;
}

static void set_locally(const char* setting, const char* value) {
  set_config_option(setting, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, ERROR,
                    false);
}

static void begin(void) {
  if (in_procedure()) {
    SPI_commit();
  } else {
    SetCurrentStatementStartTimestamp();
    StartTransactionCommand();
  }
  set_locally("transaction_isolation", "read committed");
  // Positions commit with their rows, so what a crash takes back is copied again.
  set_locally("synchronous_commit", "off");
  PushActiveSnapshot(GetTransactionSnapshot());
}

static void commit(void) {
  PopActiveSnapshot();
  if (in_procedure()) {
    SPI_commit();
  } else {
    CommitTransactionCommand();
  }
}

static bool try_begin(void) { RETURN_CAUGHT(begin()); }

static bool try_commit(void) { RETURN_CAUGHT(commit()); }

static bool try_abort(void) { RETURN_CAUGHT(AbortOutOfAnyTransaction()); }

bool pgsink_host_transaction(PgsinkBody body, void* context) {
  MemoryContext memory = CurrentMemoryContext;
  bool succeeded = try_begin();
  if (succeeded) {
    MemoryContextSwitchTo(TopTransactionContext);
    // SPI can roll back only when no connection of the body's is left open, as an error leaves it.
    succeeded = in_procedure() ? pgsink_host_subtransaction(body, context) : body(context);
    MemoryContextSwitchTo(memory);
    if (succeeded || in_procedure()) succeeded = try_commit() && succeeded;
  }
  if (!succeeded && !in_procedure()) try_abort();
  return succeeded;
}

static bool wait_for(const int* descriptors, int count, long milliseconds) {
  // Autovacuum learns of our dead rows only from these statistics.
  if (!in_procedure()) pgstat_report_stat(false);
  pgsink_use_scratch();
#if PG_VERSION_NUM >= 170000
  WaitEventSet* events = CreateWaitEventSet(NULL, count + 2);
#else
  WaitEventSet* events = CreateWaitEventSet(CurrentMemoryContext, count + 2);
#endif
  AddWaitEventToSet(events, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
  AddWaitEventToSet(events, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
  for (int i = 0; i < count; ++i) {
    AddWaitEventToSet(events, WL_SOCKET_READABLE, descriptors[i], NULL, NULL);
  }
  WaitEvent event;
  const bool signalled = WaitEventSetWait(events, milliseconds, &event, 1, PG_WAIT_EXTENSION) > 0 &&
                         event.events == WL_LATCH_SET;
  FreeWaitEventSet(events);
  ResetLatch(MyLatch);
  CHECK_FOR_INTERRUPTS();
  if (ConfigReloadPending && !in_procedure()) {
    ConfigReloadPending = false;
    ProcessConfigFile(PGC_SIGHUP);
  }
  return signalled;
}

bool pgsink_host_wait(const int* descriptors, int count, long milliseconds, bool* signalled) {
  RETURN_CAUGHT(*signalled = wait_for(descriptors, count, milliseconds));
}

bool pgsink_host_show_activity(bool busy, const char* line) {
  if (in_procedure()) return true;
  RETURN_CAUGHT(pgsink_use_scratch();
                pgstat_report_activity(busy ? STATE_RUNNING : STATE_IDLE, pgsink_as_message(line)));
}
