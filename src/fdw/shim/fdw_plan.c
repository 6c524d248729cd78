// From the chosen path to a plan node, and back to what the executor needs.
#include "fdw/shim/fdw.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

Node* pgsink_pack(const void* data, size_t size) {
  bytea* packed = palloc(VARHDRSZ + size);
  SET_VARSIZE(packed, VARHDRSZ + size);
  memcpy(VARDATA(packed), data, size);
  return (Node*)makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(packed), false, false);
}

const void* pgsink_unpack(void* packed) {
  return VARDATA(DatumGetPointer(castNode(Const, packed)->constvalue));
}

int pgsink_column_of(List* attributes, int attribute) {
  for (int i = 0; i < list_length(attributes); ++i) {
    if (list_nth_int(attributes, i) == attribute) return i;
  }
  return -1;
}

typedef struct SplitClauses {
  PushedClause* pushed;
  List* values;
  List* pushed_expressions;
  List* local;
  int unguarded;  // The first so many of `local` wait for no row security policy.
} SplitClauses;

static SplitClauses split_clauses(PlannerInfo* root, RelOptInfo* rel, List* clauses) {
  SplitClauses split = {palloc0(sizeof(PushedClause) * list_length(clauses))};
  ListCell* cell = NULL;
  foreach (cell, clauses) {
    RestrictInfo* clause = lfirst_node(RestrictInfo, cell);
    Expr* value = NULL;
    if (pgsink_push_clause(root, rel, clause, &split.pushed[list_length(split.values)], &value)) {
      split.values = lappend(split.values, value);
      split.pushed_expressions = lappend(split.pushed_expressions, clause->clause);
    } else if (!clause->pseudoconstant) {
      const bool is_first = split.unguarded == list_length(split.local);
      if (is_first && restriction_is_securely_promotable(clause, rel)) ++split.unguarded;
      split.local = lappend(split.local, clause->clause);
    }
  }
  return split;
}

List* pgsink_attributes_used(RelOptInfo* rel, List* expressions) {
  Bitmapset* used = NULL;
  pull_varattnos((Node*)expressions, rel->relid, &used);
  List* attributes = NIL;
  for (int member = -1; (member = bms_next_member(used, member)) >= 0;) {
    const int attribute = member + FirstLowInvalidHeapAttributeNumber;
    if (attribute == 0) return pgsink_all_attributes(((TableInfo*)rel->fdw_private)->table);
    if (attribute > 0) attributes = lappend_int(attributes, attribute);
  }
  return attributes;
}

static Node* pack_outputs(RelOptInfo* rel, List* targets, List* attributes) {
  PgsinkOutput* outputs = palloc(sizeof(PgsinkOutput) * list_length(targets));
  for (int i = 0; i < list_length(targets); ++i) {
    pgsink_push_output(rel, list_nth_node(TargetEntry, targets, i)->expr, &outputs[i]);
    outputs[i].column = pgsink_column_of(attributes, outputs[i].column);
  }
  return pgsink_pack(outputs, sizeof(PgsinkOutput) * list_length(targets));
}

enum { PRIVATE_TABLE, PRIVATE_ATTRIBUTES, PRIVATE_PLAN, PRIVATE_CLAUSES, PRIVATE_OUTPUTS };

ForeignScan* pgsink_make_plan(PlannerInfo* root, RelOptInfo* rel, Oid table, ForeignPath* path,
                              List* targets, List* clauses, Plan* fallback) {
  const PathChoice* choice = pgsink_unpack(linitial(path->fdw_private));
  const bool groups = IS_UPPER_REL(rel);
  RelOptInfo* base = find_base_rel(root, (int)choice->relid);
  List* outputs = groups ? lsecond(path->fdw_private) : NIL;
  const SplitClauses split = split_clauses(root, base, groups ? base->baserestrictinfo : clauses);

  // The columns that the scan returns come first, then those that it only tests or orders by.
  List* attributes = pgsink_attributes_used(
      base, groups ? outputs : list_concat_copy(base->reltarget->exprs, split.local));
  PgsinkScanPlan plan = choice->plan;
  plan.returned = list_length(attributes);
  plan.local_filters = split.unguarded;
  attributes =
      list_concat_unique_int(attributes, pgsink_attributes_used(base, split.pushed_expressions));
  if (plan.order_column > 0) attributes = list_append_unique_int(attributes, plan.order_column);
  plan.order_column = pgsink_column_of(attributes, plan.order_column);

  List* private =
      list_make5(list_make1_oid(((TableInfo*)base->fdw_private)->table), attributes,
                 pgsink_pack(&plan, sizeof plan),
                 pgsink_pack(split.pushed, sizeof(PushedClause) * list_length(split.values)),
                 pack_outputs(base, outputs, attributes));
  if (groups) {
    return make_foreignscan(targets, (List*)root->parse->havingQual, 0, split.values, private,
                            outputs, NIL, fallback);
  }
  return make_foreignscan(targets, split.local, rel->relid, split.values, private, NIL,
                          split.pushed_expressions, NULL);
}

PlannedScan pgsink_read_plan(ForeignScan* plan) {
  List* private = plan->fdw_private;
  return (PlannedScan){
      .table = linitial_oid(list_nth(private, PRIVATE_TABLE)),
      .attributes = list_nth(private, PRIVATE_ATTRIBUTES),
      .plan = *(const PgsinkScanPlan*)pgsink_unpack(list_nth(private, PRIVATE_PLAN)),
      .clauses = pgsink_unpack(list_nth(private, PRIVATE_CLAUSES)),
      .output_count = list_length(plan->fdw_scan_tlist),
      .outputs = pgsink_unpack(list_nth(private, PRIVATE_OUTPUTS)),
  };
}
