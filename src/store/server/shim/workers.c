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

#include "store/server/shim/follow.h"

PGDLLEXPORT void pgsink_follower_main(Datum unused);
PGDLLEXPORT void pgsink_resumer_main(Datum database);
PGDLLEXPORT void pgsink_launcher_main(Datum unused);

enum { SLOT_POLL_MS = 200, SLOT_POLLS_BEFORE_WARNING = 10 };

typedef struct Order {
  PgsinkAssignment assignment;
  TransactionId given_in;
} Order;

StaticAssertDecl(sizeof(Order) <= BGW_EXTRALEN, "an order must fit in bgw_extra");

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
#if PG_VERSION_NUM >= 170000
  // It would end the process in a long first load, and nothing would start it again.
  SetConfigOption("transaction_timeout", "0", PGC_USERSET, PGC_S_OVERRIDE);
#endif
  MemoryContextSwitchTo(TopMemoryContext);
}

static void pause_for(long milliseconds) {
  WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
            PG_WAIT_EXTENSION);
  ResetLatch(MyLatch);
  CHECK_FOR_INTERRUPTS();
}

// ---- Followers

static bool register_follower(const PgsinkAssignment* assignment, BackgroundWorkerHandle** handle) {
  BackgroundWorker worker = define_worker("pgsink follower", "pgsink_follower_main");
  const char* name = pgsink_as_message(assignment->name);
  snprintf(worker.bgw_name, BGW_MAXLEN, "pgsink follower for %s", name);
  const Order order = {*assignment, GetTopTransactionIdIfAny()};
  memcpy(worker.bgw_extra, &order, sizeof order);
  return RegisterDynamicBackgroundWorker(&worker, handle);
}

static bool start_follower(const PgsinkAssignment* assignment) {
  BackgroundWorkerHandle* handle = NULL;
  if (!register_follower(assignment, &handle)) return false;
  for (;;) {
    pid_t pid = 0;
    const BgwHandleStatus status = GetBackgroundWorkerPid(handle, &pid);
    if (status == BGWH_STOPPED) return true;
    if (status == BGWH_STARTED && pgsink_core_is_following(pid)) return true;
    pause_for(1);
  }
}

bool pgsink_host_start_follower(const PgsinkAssignment* assignment, bool* started) {
  RETURN_CAUGHT(*started = start_follower(assignment));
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
  Order order;
  memcpy(&order, MyBgworkerEntry->bgw_extra, sizeof order);
  start_worker();
  PgsinkError error;
  bool needed = false;
  if (!pgsink_core_become_follower(&order.assignment, &needed, &error)) pgsink_raise(&error);
  if (!needed) return;

  // That transaction may be creating the very role to log in as.
  while (is_running(order.given_in)) pause_for(2);
  connect_to(order.assignment.database, order.assignment.owner);
  if (!pgsink_core_follow(order.assignment.server, &error)) pgsink_raise(&error);
}

// ---- Resuming them

// Visits one database for the launcher, which must not keep a connection to any.
void pgsink_resumer_main(Datum database) {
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

static void visit_database(Oid database) {
  BackgroundWorker resumer = define_worker("pgsink resumer", "pgsink_resumer_main");
  resumer.bgw_main_arg = ObjectIdGetDatum(database);
  resumer.bgw_notify_pid = MyProcPid;
  BackgroundWorkerHandle* handle = NULL;
  while (!RegisterDynamicBackgroundWorker(&resumer, &handle)) pause_for(SLOT_POLL_MS);
  WaitForBackgroundWorkerShutdown(handle);
}

static void start_when_possible(const PgsinkAssignment* assignment) {
  for (int tries = 0; !register_follower(assignment, NULL); ++tries) {
    if (tries == SLOT_POLLS_BEFORE_WARNING) {
      ereport(WARNING, (errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
                        errmsg("no background worker slot is free to follow server \"%s\"",
                               pgsink_as_message(assignment->name)),
                        errdetail("Its follower starts as soon as one is."),
                        errhint("Raise max_worker_processes, and restart PostgreSQL.")));
    }
    pause_for(SLOT_POLL_MS);
  }
}

// Followers start only after the last visit, which needs a worker slot that may be theirs.
void pgsink_launcher_main(Datum unused) {
  start_worker();
  connect_to(InvalidOid, InvalidOid);
  PgsinkError error;
  if (!pgsink_core_become_launcher(MyProcPid, &error)) pgsink_raise(&error);
  List* databases = list_databases();
  for (int i = 0; i < list_length(databases); ++i) visit_database(list_nth_oid(databases, i));
  for (;;) {
    pgsink_use_scratch();
    PgsinkAssignment assignment;
    while (pgsink_core_next_queued_follower(&assignment)) start_when_possible(&assignment);
    pause_for(INT_MAX);
  }
}

void pgsink_register_launcher(void) {
  BackgroundWorker launcher = define_worker("pgsink launcher", "pgsink_launcher_main");
  launcher.bgw_restart_time = 5;
  RegisterBackgroundWorker(&launcher);
}
