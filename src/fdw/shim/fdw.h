// Shared by the files of the foreign data wrapper.
#pragma once

#include "store/server/shim/shim.h"

#include "foreign/fdwapi.h"
#include "foreign/foreign.h"
#include "nodes/pathnodes.h"
#include "utils/snapshot.h"

#include "fdw/shim/fdw_core.h"

// An argument that a later release added, with its comma.
#if PG_VERSION_NUM >= 170000
#define SINCE_PG17(argument) argument,
#else
#define SINCE_PG17(argument)
#endif
#if PG_VERSION_NUM >= 180000
#define SINCE_PG18(argument) argument,
#else
#define SINCE_PG18(argument)
#endif

// ---- fdw_table.c

PgsinkServer pgsink_describe_server(Oid server);

// `attributes` is a list of attribute numbers.
PgsinkForeignTable pgsink_describe_table(Oid table, List* attributes);
List* pgsink_all_attributes(Oid table);

// ---- fdw_lifetime.c

// It is destroyed with the current memory context.
PgsinkScan* pgsink_create_scan(const PgsinkScanSetup* setup);

// ---- fdw_statement.c

// Call it as a scan begins. If its query runs under the snapshot of an outer one, as in a STABLE
// function, the files stay open until that one ends.
void pgsink_join_statement(Snapshot snapshot);

// ---- fdw_json.c

enum { kJsonPathBytes = 128 };

// The jsonb column of `rel` whose field the expression gives as text, by ->> or #>>. Else null.
// Fills in `path`, which has kJsonPathBytes of zeros.
Var* pgsink_json_field(RelOptInfo* rel, Expr* expression, char* path);

// The operators that follow the column's name.
const char* pgsink_describe_path(const char* path);

// ---- fdw_case.c

// Whether LowerCase gives the answers of ILIKE for this pattern.
bool pgsink_can_ignore_case(Oid collation, Expr* pattern);

// Returns the pattern in lower case.
Datum pgsink_lower_pattern(Oid collation, Datum pattern, const char** case_pairs);

// ---- fdw_periods.c

// The column of times of `rel` that the expression cuts into periods. Else null.
Var* pgsink_period_column(RelOptInfo* rel, Expr* expression);

// For such an expression. It lasts as long as the query.
PgsinkPeriods* pgsink_create_periods(Expr* expression, EState* state);

// ---- fdw_clauses.c

// A WHERE clause that the core can judge just as PostgreSQL would.
typedef struct PushedClause {
  AttrNumber attribute;
  ScanTest test;
  bool is_array;    // = ANY or <> ALL
  Oid column_type;  // text for a field of JSON
  Oid value_type;
  Oid collation;
  char path[kJsonPathBytes];
} PushedClause;

// Whether an index on its column can find its rows.
static inline bool pgsink_is_searchable(const PushedClause* clause) {
  return clause->path[0] == '\0' && scan_test_is_selective(clause->test);
}

// The column of `rel` that the expression is. Else null.
Var* pgsink_own_column(RelOptInfo* rel, Expr* expression);

// The column of `rel` that the expression is, if the core's values of it are final. Else null.
Var* pgsink_plain_column(RelOptInfo* rel, Expr* expression);

// Whether the core's equality, which is bytewise for text, is that of the collation.
bool pgsink_compares_bytes(Oid collation);

bool pgsink_push_clause(PlannerInfo* root, RelOptInfo* rel, RestrictInfo* clause,
                        PushedClause* pushed, Expr** value);

// ---- fdw_conditions.c

// `conditions` must have room for one more. `attributes` are those of the scan's columns.
void pgsink_add_condition(PgsinkConditions* conditions, List* attributes,
                          const PushedClause* clause, Datum value, bool is_null);

// ---- fdw_estimates.c, fdw_statistics.c

// RelOptInfo.fdw_private of a foreign table.
typedef struct TableInfo {
  Oid table;
  bool analyzed;
  PgsinkColumnStatistics* columns;  // by attribute number
} TableInfo;

typedef struct ScanEstimate {
  double rows;
  Cost startup;
  Cost total;
  bool all_pushed;
  bool is_large;
} ScanEstimate;

void pgsink_supply_statistics(void);
void pgsink_estimate_size(PlannerInfo* root, RelOptInfo* rel, Oid table);
ScanEstimate pgsink_estimate_scan(PlannerInfo* root, RelOptInfo* rel, List* clauses);

// ---- fdw_paths.c, fdw_aggregate.c

// The first item of ForeignPath.fdw_private; a path of groups has its target list next.
// Columns are attribute numbers here, and 0 stands for none.
typedef struct PathChoice {
  Index relid;
  PgsinkScanPlan plan;
} PathChoice;

void pgsink_add_scan_paths(PlannerInfo* root, RelOptInfo* rel, Oid table);
void pgsink_add_aggregate_path(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input,
                               RelOptInfo* output, void* extra);

// Whether the core's Key::number orders the type.
bool pgsink_orders_by_number(Oid type);

// What the core must compute for a grouped column or an aggregate. The column is an attribute
// number.
bool pgsink_push_output(RelOptInfo* rel, Expr* expression, PgsinkOutput* output);

// ---- fdw_plan.c

// A plan can hold only nodes, so a struct or an array travels as a bytea.
Node* pgsink_pack(const void* data, size_t size);
const void* pgsink_unpack(void* packed);

// ForeignScan.fdw_private, unpacked. fdw_exprs has the value of each clause.
typedef struct PlannedScan {
  Oid table;
  List* attributes;  // of the scan's columns
  PgsinkScanPlan plan;
  const PushedClause* clauses;
  int output_count;
  const PgsinkOutput* outputs;
} PlannedScan;

ForeignScan* pgsink_make_plan(PlannerInfo* root, RelOptInfo* rel, Oid table, ForeignPath* path,
                              List* targets, List* clauses, Plan* fallback);
PlannedScan pgsink_read_plan(ForeignScan* plan);

// The attributes of `rel` that the expressions read.
List* pgsink_attributes_used(RelOptInfo* rel, List* expressions);

// The position of an attribute among the scan's columns, or -1.
int pgsink_column_of(List* attributes, int attribute);

// ---- fdw_execute.c, fdw_explain.c

// ForeignScanState.fdw_state.
typedef struct RunningScan {
  PlannedScan planned;
  List* values;   // an ExprState for each clause
  List* filters;  // an ExprState for each of the plan's local_filters, made when first needed
  MemoryContext context;
  PgsinkScan* scan;
  enum { SCAN_UNSTARTED, SCAN_READING, SCAN_FALLEN_BACK } stage;
} RunningScan;

void pgsink_begin_scan(ForeignScanState* node, int flags);
TupleTableSlot* pgsink_iterate_scan(ForeignScanState* node);
void pgsink_rescan(ForeignScanState* node);
void pgsink_end_scan(ForeignScanState* node);
void pgsink_explain_scan(ForeignScanState* node, struct ExplainState* explain);

// Puts a row's columns in their places among a table's attributes. The others stay as they are.
void pgsink_place_row(const PgsinkScanRow* row, List* attributes, int count, Datum* values,
                      bool* nulls);

// ---- fdw_bad_values.c

// Whether the current role may read the table itself, and not only through a view.
bool pgsink_may_show_values(Oid table);

// For a row with a refused or repaired value, which is in the scan's slot. False if a filter rules
// the row out. Otherwise raises the error for a refused value, or warns of a repaired one.
bool pgsink_check_bad_value(ForeignScanState* node, const PgsinkScanRow* row);

// ---- fdw_analyze.c

bool pgsink_analyze(Relation relation, AcquireSampleRowsFunc* acquire, BlockNumber* pages);
