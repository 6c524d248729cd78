// The calls from the foreign data wrapper into the core. The rules of core.h apply to them.
#pragma once

#include "fdw/operations.h"
#include "store/server/shim/core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct PgsinkServer {
  const char* name;
  PgsinkOptions options;
} PgsinkServer;

typedef struct PgsinkForeignColumn {
  const char* name;
  PgsinkOptions options;
  PgsinkType type;
} PgsinkForeignColumn;

// A foreign table with the columns that one call concerns, which other arguments count from 0.
typedef struct PgsinkForeignTable {
  PgsinkServer server;
  const char* name;
  PgsinkOptions options;
  int column_count;
  const PgsinkForeignColumn* columns;
} PgsinkForeignTable;

// ---- Planning

typedef struct PgsinkColumnStatistics {
  ScanLookup lookup;
  bool probes_values;     // a search for one value is quick enough to repeat for each row of a join
  bool probes_ranges;     // likewise for any other test
  double rows_per_value;  // of an indexed bigint or string; 0 if unknown
  int64_t least;          // of such a bigint
  int64_t greatest;
} PgsinkColumnStatistics;

typedef struct PgsinkTableStatistics {
  double rows;
  bool rows_are_guessed;
  PgsinkColumnStatistics* columns;  // the caller makes room for every column
} PgsinkTableStatistics;

bool pgsink_core_table_statistics(const PgsinkForeignTable* table, PgsinkTableStatistics* result,
                                  PgsinkError* error);

// ScanRequest says what these mean.
typedef struct PgsinkScanPlan {
  int returned;
  int order_column;  // -1 for none
  bool descending;
  bool nulls_first;
  int top_rows;  // 0 if the order is binding
  int rows_wanted;
  int local_filters;  // how many of the executor's first filters may be asked about any row
  bool is_large;
  bool tolerant;  // refused values are NULL and nothing is warned of, whatever the options say
} PgsinkScanPlan;

typedef struct PgsinkOutput {
  ScanOutput kind;
  int column;
} PgsinkOutput;

// Groups a column of times by an expression such as date_trunc(), which only the shim can compute.
typedef struct PgsinkPeriods PgsinkPeriods;

// The expression has this value for all of the column's values from `first` to `last`.
typedef struct PgsinkPeriod {
  int64_t first;
  int64_t last;
  uintptr_t value;
} PgsinkPeriod;

bool pgsink_host_find_period(PgsinkPeriods* periods, int64_t time, PgsinkPeriod* period);

// ---- Scanning

typedef struct PgsinkScanSetup {
  PgsinkForeignTable table;
  PgsinkScanPlan plan;
  int output_count;  // with any, the scan returns groups instead of rows
  const PgsinkOutput* outputs;
  PgsinkPeriods* const* periods;  // for each output; null unless it is such an expression
  size_t group_memory;
  const void* snapshot;  // identifies the statement
  bool may_show_values;  // in a message
} PgsinkScanSetup;

typedef struct PgsinkCondition {
  int column;
  ScanTest test;
  uint32_t value_type;
  int value_count;
  const uintptr_t* values;  // none is NULL or in TOAST storage
  const char* path;         // to the field that is tested; empty for the column itself
  // For ILIKE, whose value is in lower case. LowerCase says what it holds.
  const char* case_pairs;
} PgsinkCondition;

typedef struct PgsinkConditions {
  int count;
  PgsinkCondition* items;
  bool never;  // a further condition is false for every row
} PgsinkConditions;

typedef struct PgsinkScanRow {
  bool found;
  bool overflowed;  // the groups need more than group_memory, and none has been returned
  const uintptr_t* values;
  const bool* nulls;
  // Unless a filter rules this row out, pgsink_core_scan_report_bad_value must be called.
  bool has_bad_value;
  bool has_refusal;
} PgsinkScanRow;

typedef struct PgsinkScanReport {
  int query_count;
  const char* const* queries;  // the last one returns the rows
  uint64_t pages;
  int threads;
} PgsinkScanReport;

typedef struct PgsinkScan PgsinkScan;

// Opens no file yet.
bool pgsink_core_scan_create(const PgsinkScanSetup* setup, PgsinkScan** scan, PgsinkError* error);
// Lets go of the file. Later calls fail.
void pgsink_core_scan_close(PgsinkScan* scan);
void pgsink_core_scan_destroy(PgsinkScan* scan);

// Starts, or starts over. The conditions are copied.
bool pgsink_core_scan_start(PgsinkScan* scan, const PgsinkConditions* conditions,
                            PgsinkError* error);

// The row lasts until the next call.
bool pgsink_core_scan_next(PgsinkScan* scan, PgsinkScanRow* row, PgsinkError* error);

// Of the latest row. A refused value is NULL in it.
bool pgsink_core_scan_is_refused(const PgsinkScan* scan, int column);
// Fails for a refused value, and warns of a repaired one.
bool pgsink_core_scan_report_bad_value(PgsinkScan* scan, PgsinkError* error);

bool pgsink_core_scan_uses_subtransactions(const PgsinkScan* scan);

// Keeps a statement's files open from one scan to the next.
typedef struct PgsinkStatement PgsinkStatement;
bool pgsink_core_statement_keep(const void* snapshot, PgsinkStatement** statement,
                                PgsinkError* error);
void pgsink_core_statement_release(PgsinkStatement* statement);

// The report lasts as long as the scan.
bool pgsink_core_scan_report(PgsinkScan* scan, const PgsinkConditions* conditions,
                             PgsinkScanReport* report, PgsinkError* error);

// ---- IMPORT FOREIGN SCHEMA

typedef struct PgsinkImport {
  PgsinkServer server;
  const char* remote_schema;
  PgsinkOptions options;
  bool only_listed;  // LIMIT TO, as against EXCEPT or neither
  int listed_count;
  const char* const* listed;
} PgsinkImport;

// CREATE FOREIGN TABLE statements, which last until the next call.
bool pgsink_core_import(const PgsinkImport* import, int* count, const char* const** statements,
                        PgsinkError* error);

#ifdef __cplusplus
}
#endif
