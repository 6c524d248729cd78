// The background workers: a follower for each server, and the launcher that resumes them.
#include "store/server/shim/shim.h"

#include <limits.h>

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "store/server/shim/board.h"
#include "store/server/shim/follow.h"

PGDLLEXPORT void pgsink_follower_main(Datum unused);
PGDLLEXPORT void pgsink_scout_main(Datum database);
PGDLLEXPORT void pgsink_launcher_main(Datum unused);

typedef struct Assignment {
  Oid database;
  Oid owner;
  Oid server;
  TransactionId ordered_in;
} Assignment;

static BackgroundWorker define_worker(const char* type, const char* function) {
  BackgroundWorker worker = {
      .bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
      .bgw_start_time = BgWorkerStart_RecoveryFinished,
      .bgw_restart_time = BGW_NEVER_RESTART,
      .bgw_library_name = "pgsink",
  };
  strlcpy(worker.bgw_name, type, BGW_MAXLEN);
  strlcpy(worker.bgw_type, type, BGW_MAXLEN);
  strlcpy(worker.bgw_function_name, function, BGW_MAXLEN);
  return worker;
}

static void start_worker(void) {
  pqsignal(SIGHUP, SignalHandlerForConfigReload);
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
  pgsink_prepare_process();
}

static void connect_to(Oid database, Oid role) {
  BackgroundWorkerInitializeConnectionByOid(database, role, 0);
  SetConfigOption("search_path", "", PGC_SUSET, PGC_S_OVERRIDE);
  SetConfigOption("application_name", MyBgworkerEntry->bgw_name, PGC_USERSET, PGC_S_OVERRIDE);
  MemoryContextSwitchTo(TopMemoryContext);
}

static void pause_for(long milliseconds) {
  WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
            PG_WAIT_EXTENSION);
  ResetLatch(MyLatch);
  CHECK_FOR_INTERRUPTS();
}

// ---- Followers

static bool is_on_board(pid_t pid) {
  PgsinkNotice notices[PGSINK_BOARD_SIZE];
  if (!pgsink_host_read_board(notices)) pgsink_raise(&(PgsinkError){.from_host = true});
  for (int i = 0; i < PGSINK_BOARD_SIZE; ++i) {
    if (notices[i].pid == pid) return true;
  }
  return false;
}

static bool start_follower(Oid server, Oid owner, const char* name) {
  BackgroundWorker worker = define_worker("pgsink follower", "pgsink_follower_main");
  snprintf(worker.bgw_name, BGW_MAXLEN, "pgsink follower for %s", pgsink_as_message(name));
  const Assignment assignment = {MyDatabaseId, owner, server, GetTopTransactionIdIfAny()};
  memcpy(worker.bgw_extra, &assignment, sizeof assignment);
  BackgroundWorkerHandle* handle = NULL;
  if (!RegisterDynamicBackgroundWorker(&worker, &handle)) return false;
  for (;;) {
    pid_t pid = 0;
    const BgwHandleStatus status = GetBackgroundWorkerPid(handle, &pid);
    if (status == BGWH_STOPPED || (status == BGWH_STARTED && is_on_board(pid))) return true;
    pause_for(1);
  }
}

bool pgsink_host_start_follower(uint32_t server, uint32_t owner, const char* name, bool* started) {
  RETURN_CAUGHT(*started = start_follower(server, owner, name));
}

// For a process that has no database yet, and so can take no snapshot.
static bool is_running(TransactionId transaction) {
  if (!TransactionIdIsValid(transaction)) return false;
  LOCKTAG tag;
  SET_LOCKTAG_TRANSACTION(tag, transaction);
  if (LockAcquire(&tag, ShareLock, true, true) == LOCKACQUIRE_NOT_AVAIL) return true;
  LockRelease(&tag, ShareLock, true);
  return false;
}

void pgsink_follower_main(Datum unused) {
  Assignment assignment;
  memcpy(&assignment, MyBgworkerEntry->bgw_extra, sizeof assignment);
  start_worker();
  PgsinkError error;
  bool taken = false;
  if (!pgsink_core_take_place(assignment.database, assignment.server, &taken, &error)) {
    pgsink_raise(&error);
  }
  if (!taken) return;

  // That transaction may be creating the very role to log in as.
  while (is_running(assignment.ordered_in)) pause_for(2);
  connect_to(assignment.database, assignment.owner);
  if (!pgsink_core_follow(assignment.server, &error)) pgsink_raise(&error);
}

// ---- Resuming them

// Visits one database for the launcher, which must not keep a connection to any.
void pgsink_scout_main(Datum database) {
  start_worker();
  connect_to(DatumGetObjectId(database), InvalidOid);
  StartTransactionCommand();
  const bool installed = OidIsValid(get_extension_oid("pgsink", true));
  CommitTransactionCommand();
  PgsinkError error;
  if (installed && !pgsink_core_resume_followers(&error)) pgsink_raise(&error);
}

static List* list_databases(void) {
  List* databases = NIL;
  StartTransactionCommand();
  Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
  TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
  MemoryContextSwitchTo(TopMemoryContext);
  for (HeapTuple row; (row = heap_getnext(scan, ForwardScanDirection)) != NULL;) {
    const FormData_pg_database* database = (Form_pg_database)GETSTRUCT(row);
    if (database->datallowconn && !database->datistemplate) {
      databases = lappend_oid(databases, database->oid);
    }
  }
  table_endscan(scan);
  table_close(catalog, AccessShareLock);
  CommitTransactionCommand();
  return databases;
}

void pgsink_launcher_main(Datum unused) {
  start_worker();
  connect_to(InvalidOid, InvalidOid);
  List* databases = list_databases();
  for (int i = 0; i < list_length(databases); ++i) {
    BackgroundWorker scout = define_worker("pgsink scout", "pgsink_scout_main");
    scout.bgw_main_arg = ObjectIdGetDatum(list_nth_oid(databases, i));
    scout.bgw_notify_pid = MyProcPid;
    BackgroundWorkerHandle* handle = NULL;
    while (!RegisterDynamicBackgroundWorker(&scout, &handle)) pause_for(1000);
    WaitForBackgroundWorkerShutdown(handle);
  }
  // The postmaster starts a worker again after a crash only if it was still there.
  for (;;) pause_for(INT_MAX);
}

void pgsink_register_launcher(void) {
  BackgroundWorker launcher = define_worker("pgsink launcher", "pgsink_launcher_main");
  launcher.bgw_restart_time = 5;
  RegisterBackgroundWorker(&launcher);
}
