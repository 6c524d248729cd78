// The ways to scan a foreign table: plain, in rowid order, and once for each row of a join.
#include "fdw/shim/fdw.h"

#include "access/stratnum.h"
#include "catalog/pg_opfamily.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/typcache.h"

// Past this, a LIMIT changes nothing about the best way to read.
static const double kSmallLimit = 100000;

static void add_scan_path(PlannerInfo* root, RelOptInfo* rel, const ScanEstimate* estimate,
                          PgsinkScanPlan plan, List* pathkeys, Relids outer) {
  const bool stops_at_once = plan.rows_wanted > 0 && rel->baserestrictinfo == NIL;
  plan.is_large = estimate->is_large && !stops_at_once;
  const PathChoice choice = {rel->relid, plan};
  add_path(rel, (Path*)create_foreignscan_path(
                    root, rel, NULL, estimate->rows, SINCE_PG18(0) estimate->startup,
                    estimate->total, pathkeys, outer, NULL,
                    SINCE_PG17(NIL) list_make1(pgsink_pack(&choice, sizeof choice))));
}

static bool is_only_table(PlannerInfo* root, RelOptInfo* rel) {
  return rel->reloptkind == RELOPT_BASEREL && bms_equal(root->all_baserels, rel->relids);
}

// From LIMIT or EXISTS. A wrong guess costs only time.
static int rows_wanted(PlannerInfo* root, RelOptInfo* rel) {
  const Query* query = root->parse;
  const bool reads_all = query->hasAggs || query->groupClause != NIL || query->hasWindowFuncs;
  const double rows = root->tuple_fraction;
  return is_only_table(root, rel) && !reads_all && rows >= 1 && rows <= kSmallLimit ? (int)rows : 0;
}

static bool is_constant(const Node* expression) {
  return expression == NULL || IsA(expression, Const);
}

// Rows left out for this are gone, so every row that the scan returns must reach the LIMIT, and the
// limit must be more than an estimate. PostgreSQL sets limit_tuples only where nothing regroups
// rows.
static PgsinkScanPlan top_rows_plan(PlannerInfo* root, RelOptInfo* rel,
                                    const ScanEstimate* estimate) {
  Query* query = root->parse;
  const PgsinkScanPlan none = {0};
  if (!is_only_table(root, rel) || !estimate->all_pushed || query->rowMarks != NIL ||
      root->rowMarks != NIL || root->limit_tuples < 1 || root->limit_tuples > kSmallLimit ||
      !is_constant(query->limitCount) || !is_constant(query->limitOffset)) {
    return none;
  }
  SortGroupClause* first = linitial_node(SortGroupClause, query->sortClause);
  const Var* column =
      pgsink_plain_column(rel, (Expr*)get_sortgroupclause_expr(first, root->processed_tlist));
  if (column == NULL || !pgsink_orders_by_number(column->vartype)) return none;
  const TypeCacheEntry* type =
      lookup_type_cache(column->vartype, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
  if (first->sortop != type->lt_opr && first->sortop != type->gt_opr) return none;
  return (PgsinkScanPlan){.order_column = column->varattno,
                          .descending = first->sortop == type->gt_opr,
                          .nulls_first = first->nulls_first,
                          .top_rows = (int)root->limit_tuples};
}

static ScanLookup lookup_of(RelOptInfo* rel, const Var* column) {
  return column == NULL ? SCAN_LOOKUP_NONE
                        : ((TableInfo*)rel->fdw_private)->columns[column->varattno].lookup;
}

static bool is_descending(const PathKey* key) {
#if PG_VERSION_NUM >= 180000
  return key->pk_cmptype == COMPARE_GT;
#else
  return key->pk_strategy == BTGreaterStrategyNumber;
#endif
}

// The rowid is the one column that SQLite is sure to order as PostgreSQL does.
static void add_ordered_path(PlannerInfo* root, RelOptInfo* rel, const ScanEstimate* estimate) {
  PathKey* key = linitial_node(PathKey, root->query_pathkeys);
  if (key->pk_opfamily != INTEGER_BTREE_FAM_OID || key->pk_eclass->ec_has_volatile) return;
  ListCell* cell = NULL;
  foreach (cell, key->pk_eclass->ec_members) {
    const Var* column = pgsink_plain_column(rel, lfirst_node(EquivalenceMember, cell)->em_expr);
    if (lookup_of(rel, column) != SCAN_LOOKUP_ROWID) continue;
    const PgsinkScanPlan plan = {.order_column = column->varattno,
                                 .descending = is_descending(key),
                                 .nulls_first = key->pk_nulls_first,
                                 .rows_wanted = rows_wanted(root, rel)};
    add_scan_path(root, rel, estimate, plan, list_make1(key), rel->lateral_relids);
    return;
  }
}

static bool is_member_for(PlannerInfo* root, RelOptInfo* rel, EquivalenceClass* class,
                          EquivalenceMember* member, void* attribute) {
  const Var* column = pgsink_plain_column(rel, member->em_expr);
  return column != NULL && column->varattno == *(AttrNumber*)attribute;
}

static List* join_clauses(PlannerInfo* root, RelOptInfo* rel) {
  const TableInfo* info = rel->fdw_private;
  List* clauses = list_copy(rel->joininfo);
  for (AttrNumber attribute = 1; rel->has_eclass_joins && attribute <= rel->max_attr; ++attribute) {
    if (info->columns[attribute].lookup == SCAN_LOOKUP_NONE) continue;
    clauses =
        list_concat(clauses, generate_implied_equalities_for_column(
                                 root, rel, is_member_for, &attribute, rel->lateral_referencers));
  }
  return clauses;
}

static bool is_quick_probe(PlannerInfo* root, RelOptInfo* rel, RestrictInfo* clause) {
  PushedClause pushed;
  Expr* value = NULL;
  if (!join_clause_is_movable_to(clause, rel) ||
      !pgsink_push_clause(root, rel, clause, &pushed, &value) || !pgsink_is_searchable(&pushed)) {
    return false;
  }
  const PgsinkColumnStatistics* column = &((TableInfo*)rel->fdw_private)->columns[pushed.attribute];
  return pushed.test == SCAN_EQUAL ? column->probes_values : column->probes_ranges;
}

static void add_parameterized_paths(PlannerInfo* root, RelOptInfo* rel) {
  List* seen = NIL;
  ListCell* cell = NULL;
  foreach (cell, join_clauses(root, rel)) {
    RestrictInfo* clause = lfirst_node(RestrictInfo, cell);
    if (!is_quick_probe(root, rel, clause)) continue;
    Relids outer =
        bms_del_member(bms_union(clause->clause_relids, rel->lateral_relids), (int)rel->relid);
    if (bms_is_empty(outer)) continue;
    ParamPathInfo* parameters = get_baserel_parampathinfo(root, rel, outer);
    if (list_member_ptr(seen, parameters)) continue;
    seen = lappend(seen, parameters);
    const ScanEstimate estimate = pgsink_estimate_scan(
        root, rel, list_concat_copy(rel->baserestrictinfo, parameters->ppi_clauses));
    parameters->ppi_rows = estimate.rows;
    add_scan_path(root, rel, &estimate, (PgsinkScanPlan){0}, NIL, outer);
  }
}

void pgsink_add_scan_paths(PlannerInfo* root, RelOptInfo* rel, Oid table) {
  const ScanEstimate estimate = pgsink_estimate_scan(root, rel, rel->baserestrictinfo);
  const PgsinkScanPlan plan = root->parse->sortClause != NIL
                                  ? top_rows_plan(root, rel, &estimate)
                                  : (PgsinkScanPlan){.rows_wanted = rows_wanted(root, rel)};
  add_scan_path(root, rel, &estimate, plan, NIL, rel->lateral_relids);
  if (root->query_pathkeys != NIL) add_ordered_path(root, rel, &estimate);
  add_parameterized_paths(root, rel);
}
