// The wrapper's callbacks, and IMPORT FOREIGN SCHEMA.
#include "fdw/shim/fdw.h"

#include "fmgr.h"

#include "store/server/shim/options.h"

static List* import_schema(ImportForeignSchemaStmt* statement, Oid server) {
  const int listed_count = list_length(statement->table_list);
  const char** listed = palloc(sizeof(char*) * listed_count);
  for (int i = 0; i < listed_count; ++i) {
    listed[i] = pgsink_to_utf8(list_nth_node(RangeVar, statement->table_list, i)->relname);
  }
  const PgsinkImport import = {
      .server = pgsink_describe_server(server),
      .remote_schema = pgsink_to_utf8(statement->remote_schema),
      .options = pgsink_options(statement->options),
      .only_listed = statement->list_type == FDW_IMPORT_SCHEMA_LIMIT_TO,
      .listed_count = listed_count,
      .listed = listed,
  };
  int count = 0;
  const char* const* statements = NULL;
  PgsinkError error;
  if (!pgsink_core_import(&import, &count, &statements, &error)) pgsink_raise(&error);
  List* commands = NIL;
  for (int i = 0; i < count; ++i) {
    commands = lappend(commands, pstrdup(pgsink_to_server(statements[i])));
  }
  return commands;
}

// Without callbacks for writing, PostgreSQL itself refuses INSERT, UPDATE, DELETE and TRUNCATE.
// A scan is not parallel safe: another process could not share its snapshot.
PG_FUNCTION_INFO_V1(pgsink_handler);
Datum pgsink_handler(PG_FUNCTION_ARGS) {
  FdwRoutine* routine = makeNode(FdwRoutine);
  routine->GetForeignRelSize = pgsink_estimate_size;
  routine->GetForeignPaths = pgsink_add_scan_paths;
  routine->GetForeignUpperPaths = pgsink_add_aggregate_path;
  routine->GetForeignPlan = pgsink_make_plan;
  routine->BeginForeignScan = pgsink_begin_scan;
  routine->IterateForeignScan = pgsink_iterate_scan;
  routine->ReScanForeignScan = pgsink_rescan;
  routine->EndForeignScan = pgsink_end_scan;
  routine->ExplainForeignScan = pgsink_explain_scan;
  routine->AnalyzeForeignTable = pgsink_analyze;
  routine->ImportForeignSchema = import_schema;
  PG_RETURN_POINTER(routine);
}
