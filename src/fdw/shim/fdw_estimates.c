// How many rows a scan returns, and what it costs.
#include "fdw/shim/fdw.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"

// Below this, opening a second connection takes longer than it saves.
static const double kLargeScanRows = 2000;

// In units of cpu_tuple_cost.
static const double kScannedRowCost = 3;
static const double kFetchedRowCost = 10;
static const double kSearchCost = 40;

static PgsinkTableStatistics fetch_statistics(RelOptInfo* rel, TableInfo* info) {
  List* filters = extract_actual_clauses(rel->baserestrictinfo, false);
  List* attributes = pgsink_attributes_used(rel, list_concat(filters, rel->reltarget->exprs));
  const PgsinkForeignTable table = pgsink_describe_table(info->table, attributes);
  PgsinkTableStatistics statistics = {
      .columns = palloc(sizeof(PgsinkColumnStatistics) * table.column_count)};
  PgsinkError error;
  if (!pgsink_core_table_statistics(&table, &statistics, &error)) pgsink_raise(&error);
  for (int i = 0; i < table.column_count; ++i) {
    info->columns[list_nth_int(attributes, i)] = statistics.columns[i];
  }
  return statistics;
}

void pgsink_estimate_size(PlannerInfo* root, RelOptInfo* rel, Oid table) {
  pgsink_supply_statistics();
  TableInfo* info = palloc(sizeof(TableInfo));
  *info = (TableInfo){table, rel->tuples >= 0,
                      palloc0(sizeof(PgsinkColumnStatistics) * (rel->max_attr + 1))};
  rel->fdw_private = info;
  // The file may have grown since ANALYZE, whose count is used only where ours is a guess.
  const PgsinkTableStatistics statistics = fetch_statistics(rel, info);
  rel->tuples =
      clamp_row_est(statistics.rows_are_guessed && info->analyzed ? rel->tuples : statistics.rows);
  rel->rows = pgsink_estimate_scan(root, rel, rel->baserestrictinfo).rows;
}

ScanEstimate pgsink_estimate_scan(PlannerInfo* root, RelOptInfo* rel, List* clauses) {
  const TableInfo* info = rel->fdw_private;
  ScanEstimate estimate = {.all_pushed = true};
  List* local = NIL;
  List* indexed = NIL;
  double rows_of_value = rel->tuples;
  ListCell* cell = NULL;
  foreach (cell, clauses) {
    RestrictInfo* clause = lfirst_node(RestrictInfo, cell);
    PushedClause pushed;
    Expr* value = NULL;
    if (!pgsink_push_clause(root, rel, clause, &pushed, &value)) {
      local = lappend(local, clause);
    } else if (info->columns[pushed.attribute].lookup != SCAN_LOOKUP_NONE &&
               pgsink_is_searchable(&pushed)) {
      indexed = lappend(indexed, clause);
      if (pushed.test != SCAN_EQUAL) continue;
      const Selectivity share =
          clause_selectivity(root, (Node*)clause, (int)rel->relid, JOIN_INNER, NULL);
      rows_of_value = Min(rows_of_value, rel->tuples * share);
    }
  }
  const Selectivity by_index =
      clauselist_selectivity(root, indexed, (int)rel->relid, JOIN_INNER, NULL);
  const Selectivity by_others = clauselist_selectivity(root, list_difference_ptr(clauses, indexed),
                                                       (int)rel->relid, JOIN_INNER, NULL);
  const double rows_read = rel->tuples * by_index;
  estimate.rows = clamp_row_est(rows_read * by_others);
  estimate.all_pushed = local == NIL;
  // The share of a range is a guess, so only an equality rules out a large scan.
  estimate.is_large = rows_of_value >= kLargeScanRows;

  QualCost local_cost;
  cost_qual_eval(&local_cost, local, root);
  const double scanning = rel->tuples * kScannedRowCost;
  const double reading = indexed == NIL ? scanning : Min(scanning, rows_read * kFetchedRowCost);
  estimate.startup = kSearchCost * cpu_tuple_cost + local_cost.startup;
  estimate.total = estimate.startup + (reading + estimate.rows) * cpu_tuple_cost +
                   rows_read * local_cost.per_tuple;
  return estimate;
}
