// A path on which the core groups and aggregates one table's rows itself.
#include "fdw/shim/fdw.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/prep.h"
#include "optimizer/tlist.h"
#include "utils/fmgroids.h"
#include "utils/selfuncs.h"
#include "utils/typcache.h"

static bool find_kind(Oid aggregate, ScanOutput* kind) {
  static const struct {
    ScanOutput kind;
    Oid functions[8];
  } known[] = {
      {SCAN_COUNT_ROWS, {F_COUNT_}},
      {SCAN_COUNT, {F_COUNT_ANY}},
      {SCAN_SUM, {F_SUM_INT2, F_SUM_INT4, F_SUM_INT8, F_SUM_FLOAT8}},
      {SCAN_AVERAGE, {F_AVG_INT2, F_AVG_INT4, F_AVG_INT8, F_AVG_FLOAT8}},
      {SCAN_MIN,
       {F_MIN_INT2, F_MIN_INT4, F_MIN_INT8, F_MIN_FLOAT4, F_MIN_FLOAT8, F_MIN_DATE, F_MIN_TIMESTAMP,
        F_MIN_TIMESTAMPTZ}},
      {SCAN_MAX,
       {F_MAX_INT2, F_MAX_INT4, F_MAX_INT8, F_MAX_FLOAT4, F_MAX_FLOAT8, F_MAX_DATE, F_MAX_TIMESTAMP,
        F_MAX_TIMESTAMPTZ}},
  };
  for (size_t i = 0; i < lengthof(known); ++i) {
    *kind = known[i].kind;
    for (size_t j = 0; j < lengthof(known[i].functions); ++j) {
      if (known[i].functions[j] == aggregate) return true;
    }
  }
  return false;
}

// Equal values of a grouped column must have equal bytes, which 0 and -0 do not.
static bool can_group_by(const Var* column) {
  return column->vartype != FLOAT4OID && column->vartype != FLOAT8OID &&
         column->vartype != UUIDOID && pgsink_compares_bytes(column->varcollid);
}

bool pgsink_push_output(RelOptInfo* rel, Expr* expression, PgsinkOutput* output) {
  *output = (PgsinkOutput){SCAN_GROUP};
  if (IsA(expression, Aggref)) {
    const Aggref* aggregate = castNode(Aggref, expression);
    if (aggregate->aggdistinct != NIL || aggregate->aggorder != NIL ||
        aggregate->aggfilter != NULL || !find_kind(aggregate->aggfnoid, &output->kind)) {
      return false;
    }
    if (output->kind == SCAN_COUNT_ROWS) return true;
    expression = linitial_node(TargetEntry, aggregate->args)->expr;
  }
  const Var* column = IsA(expression, Var) ? pgsink_plain_column(rel, expression) : NULL;
  if (column == NULL && output->kind == SCAN_GROUP) column = pgsink_period_column(rel, expression);
  if (column == NULL) return false;
  output->column = column->varattno;
  return output->kind != SCAN_GROUP || can_group_by(column);
}

// Adds each aggregate. True if the expression also needs a column that is not grouped.
static bool collect_aggregates(Node* node, List** outputs) {
  if (node == NULL || list_member(*outputs, node)) return false;
  if (IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, GroupingFunc)) return true;
  if (!IsA(node, Aggref)) return expression_tree_walker(node, collect_aggregates, outputs);
  *outputs = lappend(*outputs, node);
  return false;
}

// What is grouped, then the aggregates. NIL if the core cannot compute one of them.
static List* find_outputs(PlannerInfo* root, RelOptInfo* input, List* grouped, List* needed) {
  List* outputs = list_concat_unique(NIL, grouped);
  if (collect_aggregates((Node*)needed, &outputs)) return NIL;
  ListCell* cell = NULL;
  foreach (cell, outputs) {
    PgsinkOutput output;
    if (!pgsink_push_output(input, lfirst(cell), &output)) return NIL;
  }
  foreach (cell, root->parse->groupClause) {
    SortGroupClause* clause = lfirst_node(SortGroupClause, cell);
    const Oid type = exprType(get_sortgroupclause_expr(clause, root->processed_tlist));
    if (clause->eqop != lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr) return NIL;
  }
  return outputs;
}

// A lone min or max is the first row of an order.
static PgsinkScanPlan plan_for(RelOptInfo* input, List* outputs, const ScanEstimate* estimate) {
  PgsinkScanPlan plan = {.is_large = estimate->is_large};
  PgsinkOutput only;
  if (list_length(outputs) > 1 || !pgsink_push_output(input, linitial(outputs), &only)) return plan;
  if (only.kind == SCAN_MIN || only.kind == SCAN_MAX) {
    plan.order_column = only.column;
    plan.descending = only.kind == SCAN_MAX;
    plan.top_rows = 1;
  }
  if (only.kind == SCAN_COUNT_ROWS && input->baserestrictinfo == NIL) plan.is_large = false;
  return plan;
}

// The core cannot spill groups to disk. When they outgrow work_mem, this plan takes over.
static Path* fallback_path(PlannerInfo* root, RelOptInfo* input, RelOptInfo* output, List* outputs,
                           double groups) {
#if PG_VERSION_NUM >= 160000
  List* grouping = root->processed_groupClause;
#else
  List* grouping = root->parse->groupClause;
#endif
  AggClauseCosts costs = {0};
  get_agg_clause_costs(root, AGGSPLIT_SIMPLE, &costs);
  PathTarget* target = create_empty_pathtarget();
  add_new_columns_to_pathtarget(target, outputs);
  return (Path*)create_agg_path(root, output, input->cheapest_total_path,
                                set_pathtarget_cost_width(root, target), AGG_HASHED,
                                AGGSPLIT_SIMPLE, grouping, NIL, &costs, groups);
}

void pgsink_add_aggregate_path(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input,
                               RelOptInfo* output, void* extra) {
  if (stage != UPPERREL_GROUP_AGG || input->reloptkind != RELOPT_BASEREL ||
      input->fdw_private == NULL || IS_DUMMY_REL(input) || root->parse->groupingSets != NIL ||
      !bms_is_empty(input->lateral_relids)) {
    return;
  }
  const ScanEstimate estimate = pgsink_estimate_scan(root, input, input->baserestrictinfo);
  List* grouped = get_sortgrouplist_exprs(root->parse->groupClause, root->processed_tlist);
  List* having = (List*)root->parse->havingQual;
  List* outputs =
      find_outputs(root, input, grouped, list_concat_copy(output->reltarget->exprs, having));
  if (!estimate.all_pushed || outputs == NIL) return;

  const double groups = estimate_num_groups(root, grouped, estimate.rows, NULL, NULL);
  // Rows that the executor never sees cost less than it would charge for them.
  const Cost startup = estimate.total - estimate.rows * cpu_tuple_cost / 2;
  const double rows =
      clamp_row_est(groups * clauselist_selectivity(root, having, 0, JOIN_INNER, NULL));
  const PathChoice choice = {input->relid, plan_for(input, outputs, &estimate)};
  List* private = list_make2(pgsink_pack(&choice, sizeof choice), add_to_flat_tlist(NIL, outputs));
  Path* fallback = grouped == NIL ? NULL : fallback_path(root, input, output, outputs, groups);
  add_path(output, (Path*)create_foreign_upper_path(
                       root, output, output->reltarget, rows, SINCE_PG18(0) startup,
                       startup + groups * cpu_tuple_cost, NIL, fallback, SINCE_PG17(NIL) private));
}
