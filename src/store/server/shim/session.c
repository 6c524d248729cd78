// Roles, settings and subtransactions.
#include "store/server/shim/shim.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/sinval.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

int pgsink_depth = 0;

void pgsink_use_scratch(void) {
  static List* by_depth = NIL;
  MemoryContextSwitchTo(TopMemoryContext);
  while (list_length(by_depth) <= pgsink_depth) {
    by_depth = lappend(by_depth, AllocSetContextCreate(TopMemoryContext, "pgsink scratch",
                                                       ALLOCSET_DEFAULT_SIZES));
  }
  MemoryContext scratch = list_nth(by_depth, pgsink_depth);
  MemoryContextReset(scratch);
  MemoryContextSwitchTo(scratch);
}

void pgsink_host_session(PgsinkSession* session) {
  // A worker has no user until it has connected, and GetUserId() asserts that there is one.
  Oid user = InvalidOid;
  int security = 0;
  GetUserIdAndSecContext(&user, &security);
  *session = (PgsinkSession){
      .cluster = GetSystemIdentifier(),
      .catalog_version = SharedInvalidMessageCounter,
      .database = MyDatabaseId,
      .user = user,
      .pid = MyProcPid,
      .lock_timeout_ms = LockTimeout,
      .utf8 = GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII,
      .read_only = XactReadOnly,
#ifdef USE_LZ4
      .has_lz4 = true,
#endif
      .preloaded = pgsink_preloaded,
  };
}

bool pgsink_host_has_rights_of(uint32_t member, uint32_t role, bool* result) {
  RETURN_CAUGHT(*result = has_privs_of_role(member, role));
}

bool pgsink_host_set(const char* setting, const char* value) {
  RETURN_CAUGHT(set_config_option(setting, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
                                  ERROR, false));
}

static bool restore_settings(int level) { RETURN_CAUGHT(AtEOXact_GUC(false, level)); }

bool pgsink_host_as_role(uint32_t role, PgsinkBody body, void* context) {
  Oid caller = InvalidOid;
  int security = 0;
  GetUserIdAndSecContext(&caller, &security);
  SetUserIdAndSecContext(role,
                         security | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
  const int level = NewGUCNestLevel();
  // After a failure an abort follows, which restores both.
  if (!pgsink_host_set("search_path", "pg_catalog, pg_temp") || !body(context)) return false;
  SetUserIdAndSecContext(caller, security);
  return restore_settings(level);
}

static bool begin_subtransaction(void) { RETURN_CAUGHT(BeginInternalSubTransaction(NULL)); }

static bool release_subtransaction(void) { RETURN_CAUGHT(ReleaseCurrentSubTransaction()); }

static bool roll_back_subtransaction(void) {
  RETURN_CAUGHT(RollbackAndReleaseCurrentSubTransaction());
}

bool pgsink_host_subtransaction(PgsinkBody body, void* context) {
  MemoryContext memory = CurrentMemoryContext;
  ResourceOwner resources = CurrentResourceOwner;
  if (!begin_subtransaction()) return false;
  MemoryContextSwitchTo(CurTransactionContext);  // so that a rollback frees what the body leaves
  bool succeeded = body(context);
  MemoryContextSwitchTo(memory);
  succeeded = succeeded && release_subtransaction();
  if (!succeeded) roll_back_subtransaction();
  CurrentResourceOwner = resources;
  return succeeded;
}
