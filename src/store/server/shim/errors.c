// Errors and messages, in both directions.
#include "store/server/shim/shim.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"

static MemoryContext kept_context = NULL;
static ErrorData* kept_error = NULL;

const char* pgsink_to_server(const char* utf8) {
  return pg_any_to_server(utf8, (int)strlen(utf8), PG_UTF8);
}

const char* pgsink_to_utf8(const char* server) {
  return pg_server_to_any(server, (int)strlen(server), PG_UTF8);
}

const char* pgsink_as_message(const char* text) {
  if (text == NULL || text[0] == '\0') return NULL;
  if (GetDatabaseEncoding() == PG_UTF8 && pg_verifymbstr(text, (int)strlen(text), true)) {
    return text;
  }
  StringInfoData escaped;
  initStringInfo(&escaped);
  for (const char* c = text; *c != '\0'; ++c) {
    if (IS_HIGHBIT_SET(*c)) {
      appendStringInfo(&escaped, "\\x%02x", (unsigned char)*c);
    } else {
      appendStringInfoChar(&escaped, *c);
    }
  }
  return escaped.data;
}

void pgsink_keep_error(void) {
  if (kept_context == NULL) {
    kept_context = AllocSetContextCreate(TopMemoryContext, "pgsink error", ALLOCSET_SMALL_SIZES);
  }
  MemoryContextReset(kept_context);
  MemoryContextSwitchTo(kept_context);
  kept_error = CopyErrorData();
  FlushErrorState();
}

void pgsink_host_last_error(PgsinkError* error) {
  MemoryContext previous = MemoryContextSwitchTo(kept_context);
  *error = (PgsinkError){
      .sqlstate = unpack_sql_state(kept_error->sqlerrcode),
      .message = pgsink_as_message(kept_error->message),
      .detail = pgsink_as_message(kept_error->detail),
      .hint = pgsink_as_message(kept_error->hint),
      .table = kept_error->table_name,
      .constraint = kept_error->constraint_name,
      .column = kept_error->column_name,
      .from_host = true,
  };
  MemoryContextSwitchTo(previous);
}

static void emit(int level, const PgsinkError* report) {
  const char* code = report->sqlstate;
  const char* message = pgsink_as_message(report->message);
  const char* detail = pgsink_as_message(report->detail);
  const char* hint = pgsink_as_message(report->hint);
  ereport(level,
          (code != NULL ? errcode(MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4])) : 0,
           errmsg_internal("%s", message != NULL ? message : ""),
           detail != NULL ? errdetail_internal("%s", detail) : 0,
           hint != NULL ? errhint("%s", hint) : 0, errhidestmt(level == LOG)));
}

void pgsink_raise(const PgsinkError* error) {
  if (error->from_host) ReThrowError(kept_error);
  CHECK_FOR_INTERRUPTS();
  emit(ERROR, error);
  pg_unreachable();
}

bool pgsink_host_report(PgsinkLevel level, const PgsinkError* report) {
  static const int levels[] = {
      [PGSINK_LOG] = LOG, [PGSINK_NOTICE] = NOTICE, [PGSINK_WARNING] = WARNING};
  RETURN_CAUGHT(pgsink_use_scratch(); emit(levels[level], report));
}

bool pgsink_host_check_interrupts(void) {
  if (!INTERRUPTS_PENDING_CONDITION()) return true;
  RETURN_CAUGHT(CHECK_FOR_INTERRUPTS());
}
