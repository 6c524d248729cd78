// Keeps a statement's view of its files between the queries of the STABLE functions that it calls.
#include "fdw/shim/fdw.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

// The snapshot is registered, so that its address cannot pass to another statement's.
typedef struct KeptStatement {
  Snapshot snapshot;
  PgsinkStatement* files;
} KeptStatement;

// An executor registers its snapshot twice: for its QueryDesc and for its EState.
static const uint32 kRegistrationsOfQuery = 2;

static List* kept = NIL;
static ExecutorEnd_hook_type next_executor_end = NULL;

// `ending` is the snapshot of a query that has ended, and whose QueryDesc still holds it.
static void release_statements(bool all, Snapshot ending) {
  ListCell* cell = NULL;
  foreach (cell, kept) {
    KeptStatement* statement = lfirst(cell);
    const uint32 others = statement->snapshot->regd_count - 1;
    if (!all && others > (statement->snapshot == ending ? 1 : 0)) continue;
    kept = foreach_delete_current(kept, cell);
    pgsink_core_statement_release(statement->files);
    UnregisterSnapshotFromOwner(statement->snapshot, TopTransactionResourceOwner);
    pfree(statement);
  }
}

static void after_query(QueryDesc* query) {
  (next_executor_end != NULL ? next_executor_end : standard_ExecutorEnd)(query);
  release_statements(false, query->snapshot);
}

static void after_portal_or_subtransaction(ResourceReleasePhase phase, bool is_commit,
                                           bool is_top_level, void* argument) {
  if (phase == RESOURCE_RELEASE_AFTER_LOCKS) release_statements(false, NULL);
}

static void after_transaction(XactEvent event, void* argument) { release_statements(true, NULL); }

static void install_hooks(void) {
  static bool installed = false;
  if (installed) return;
  RegisterXactCallback(after_transaction, NULL);
  RegisterResourceReleaseCallback(after_portal_or_subtransaction, NULL);
  next_executor_end = ExecutorEnd_hook;
  ExecutorEnd_hook = after_query;
  installed = true;
}

void pgsink_join_statement(Snapshot snapshot) {
  if (snapshot == NULL || snapshot->regd_count <= kRegistrationsOfQuery) return;
  ListCell* cell = NULL;
  foreach (cell, kept) {
    if (((KeptStatement*)lfirst(cell))->snapshot == snapshot) return;
  }
  install_hooks();
  MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
  KeptStatement* statement = palloc0(sizeof(KeptStatement));
  statement->snapshot = RegisterSnapshotOnOwner(snapshot, TopTransactionResourceOwner);
  kept = lappend(kept, statement);
  MemoryContextSwitchTo(previous);
  PgsinkError error;
  if (!pgsink_core_statement_keep(snapshot, &statement->files, &error)) pgsink_raise(&error);
}
