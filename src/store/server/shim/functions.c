// The SQL functions. Arguments reach the core as text, and its results come back as text.
#include "store/server/shim/shim.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "nodes/parsenodes.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "store/server/shim/core.h"

static PgsinkArgument array_argument(Datum array) {
  Datum* elements = NULL;
  bool* nulls = NULL;
  int count = 0;
  deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &elements, &nulls,
                    &count);
  const char** items = palloc(sizeof(char*) * count);
  for (int i = 0; i < count; ++i) {
    items[i] = nulls[i] ? "" : pgsink_to_utf8(TextDatumGetCString(elements[i]));
  }
  return (PgsinkArgument){.count = count, .items = items};
}

static PgsinkArgument argument(Oid type, NullableDatum given) {
  if (given.isnull) return (PgsinkArgument){.is_null = true};
  if (type == TEXTARRAYOID) return array_argument(given.value);
  Oid output = InvalidOid;
  bool is_varlena = false;
  getTypeOutputInfo(type, &output, &is_varlena);
  const char** item = palloc(sizeof(char*));
  *item = pgsink_to_utf8(OidOutputFunctionCall(output, given.value));
  return (PgsinkArgument){.count = 1, .items = item};
}

static PgsinkResult call_core(const char* function, FunctionCallInfo fcinfo) {
  Oid* types = NULL;
  int count = 0;
  get_func_signature(fcinfo->flinfo->fn_oid, &types, &count);
  PgsinkArgument* arguments = palloc(sizeof(PgsinkArgument) * count);
  for (int i = 0; i < count; ++i) arguments[i] = argument(types[i], fcinfo->args[i]);
  pgsink_prepare_process();
  PgsinkResult result;
  PgsinkError error;
  if (!pgsink_core_call(function, arguments, count, &result, &error)) pgsink_raise(&error);
  return result;
}

static Datum return_rows(PgsinkResult result, FunctionCallInfo fcinfo) {
  InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
  ReturnSetInfo* set = (ReturnSetInfo*)fcinfo->resultinfo;
  AttInMetadata* input = TupleDescGetAttInMetadata(set->setDesc);
  // Until ALTER EXTENSION UPDATE, a function may be declared without its newest columns.
  const size_t width = set->setDesc->natts;
  char** row = palloc(sizeof(char*) * width);
  for (size_t start = 0; start < result.count; start += result.width) {
    for (size_t i = 0; i < width; ++i) {
      const char* cell = i < result.width ? result.cells[start + i] : NULL;
      row[i] = cell != NULL ? (char*)pgsink_to_server(cell) : NULL;
    }
    tuplestore_puttuple(set->setResult, BuildTupleFromCStrings(input, row));
  }
  return 0;
}

static Datum call(const char* function, FunctionCallInfo fcinfo) {
  const PgsinkResult result = call_core(function, fcinfo);
  if (fcinfo->flinfo->fn_retset) return return_rows(result, fcinfo);
  if (result.count == 0) PG_RETURN_VOID();
  Oid input = InvalidOid;
  Oid parameter = InvalidOid;
  getTypeInputInfo(get_func_rettype(fcinfo->flinfo->fn_oid), &input, &parameter);
  return OidInputFunctionCall(input, (char*)pgsink_to_server(result.cells[0]), parameter, -1);
}

#define CORE_FUNCTION(name)  \
  PG_FUNCTION_INFO_V1(name); \
  Datum name(PG_FUNCTION_ARGS) { return call(#name, fcinfo); }

CORE_FUNCTION(pgsink_backfill)
CORE_FUNCTION(pgsink_configure)
CORE_FUNCTION(pgsink_cutover)
CORE_FUNCTION(pgsink_doctor)
CORE_FUNCTION(pgsink_file_identity)
CORE_FUNCTION(pgsink_files_rows)
CORE_FUNCTION(pgsink_follow)
CORE_FUNCTION(pgsink_history_rows)
CORE_FUNCTION(pgsink_metrics)
CORE_FUNCTION(pgsink_migrate)
CORE_FUNCTION(pgsink_pause)
CORE_FUNCTION(pgsink_progress_rows)
CORE_FUNCTION(pgsink_reload)
CORE_FUNCTION(pgsink_reports)
CORE_FUNCTION(pgsink_status_rows)
CORE_FUNCTION(pgsink_stop)
CORE_FUNCTION(pgsink_sync)
CORE_FUNCTION(pgsink_table_status_rows)
CORE_FUNCTION(pgsink_verify)

PG_FUNCTION_INFO_V1(pgsink_run);
Datum pgsink_run(PG_FUNCTION_ARGS) {
  if (fcinfo->context == NULL || !IsA(fcinfo->context, CallContext) ||
      ((CallContext*)fcinfo->context)->atomic || IsSubTransaction()) {
    ereport(ERROR, (errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
                    errmsg("pgsink_run cannot run inside a transaction block"),
                    errhint("Send CALL pgsink_run(...) as a statement of its own.")));
  }
  SPI_connect_ext(SPI_OPT_NONATOMIC);
  call_core("pgsink_run", fcinfo);
  SPI_finish();
  PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(pgsink_warn_of_dropped);
Datum pgsink_warn_of_dropped(PG_FUNCTION_ARGS) {
  call_core("pgsink_warn_of_dropped", fcinfo);
  PG_RETURN_VOID();
}
