// Runs a Foreign Scan node.
#include "fdw/shim/fdw.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "executor/nodeHash.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"

static PgsinkPeriods** periods_of(ForeignScan* plan, EState* state) {
  PgsinkPeriods** periods = palloc0(sizeof(PgsinkPeriods*) * list_length(plan->fdw_scan_tlist));
  for (int i = 0; i < list_length(plan->fdw_scan_tlist); ++i) {
    Expr* output = list_nth_node(TargetEntry, plan->fdw_scan_tlist, i)->expr;
    if (IsA(output, FuncExpr)) periods[i] = pgsink_create_periods(output, state);
  }
  return periods;
}

void pgsink_begin_scan(ForeignScanState* node, int flags) {
  ForeignScan* plan = castNode(ForeignScan, node->ss.ps.plan);
  RunningScan* running = palloc0(sizeof(RunningScan));
  running->planned = pgsink_read_plan(plan);
  running->values = ExecInitExprList(plan->fdw_exprs, &node->ss.ps);
  running->context =
      AllocSetContextCreate(CurrentMemoryContext, "pgsink scan", ALLOCSET_SMALL_SIZES);
  node->fdw_state = running;

  MemoryContext previous = MemoryContextSwitchTo(running->context);
  const PlannedScan* planned = &running->planned;
  const PgsinkScanSetup setup = {
      .table = pgsink_describe_table(planned->table, planned->attributes),
      .plan = planned->plan,
      .output_count = planned->output_count,
      .outputs = planned->outputs,
      .periods = periods_of(plan, node->ss.ps.state),
      .group_memory = outerPlan(plan) != NULL ? get_hash_memory_limit() : SIZE_MAX,
      .snapshot = node->ss.ps.state->es_snapshot,
      .may_show_values = pgsink_may_show_values(planned->table),
  };
  running->scan = pgsink_create_scan(&setup);
  MemoryContextSwitchTo(previous);
  pgsink_join_statement(node->ss.ps.state->es_snapshot);
#if PG_VERSION_NUM < 170000
  // No subtransaction can start in parallel mode. Outside it, the leader does the workers' share.
  if (pgsink_core_scan_uses_subtransactions(running->scan)) {
    node->ss.ps.state->es_plannedstmt->parallelModeNeeded = false;
  }
#endif
}

static void start_scan(ForeignScanState* node, RunningScan* running) {
  const PlannedScan* planned = &running->planned;
  PgsinkConditions conditions = {0, palloc(sizeof(PgsinkCondition) * list_length(running->values))};
  for (int i = 0; i < list_length(running->values); ++i) {
    bool is_null = false;
    const Datum value =
        ExecEvalExpr(list_nth(running->values, i), node->ss.ps.ps_ExprContext, &is_null);
    pgsink_add_condition(&conditions, planned->attributes, &planned->clauses[i], value, is_null);
  }
  PgsinkError error;
  if (!pgsink_core_scan_start(running->scan, &conditions, &error)) pgsink_raise(&error);
  running->stage = SCAN_READING;
}

void pgsink_place_row(const PgsinkScanRow* row, List* attributes, int count, Datum* values,
                      bool* nulls) {
  for (int column = 0; column < count; ++column) {
    const int index = list_nth_int(attributes, column) - 1;
    values[index] = row->values[column];
    nulls[index] = row->nulls[column];
  }
}

static void place_group(const PgsinkScanRow* row, const PlannedScan* planned,
                        TupleTableSlot* slot) {
  for (int i = 0; i < planned->output_count; ++i) {
    slot->tts_values[i] = row->values[i];
    slot->tts_isnull[i] = row->nulls[i];
    const bool is_numeric = TupleDescAttr(slot->tts_tupleDescriptor, i)->atttypid == NUMERICOID;
    if (planned->outputs[i].kind == SCAN_AVERAGE && is_numeric && !row->nulls[i]) {
      const Datum* parts = (const Datum*)DatumGetPointer(row->values[i]);
      slot->tts_values[i] = DirectFunctionCall2(numeric_div, parts[0], parts[1]);
    }
  }
}

static TupleTableSlot* next_from_fallback(ForeignScanState* node, TupleTableSlot* slot) {
  MemoryContext previous = MemoryContextSwitchTo(node->ss.ps.state->es_query_cxt);
  TupleTableSlot* group = ExecProcNode(outerPlanState(node));
  MemoryContextSwitchTo(previous);
  return TupIsNull(group) ? slot : ExecCopySlot(slot, group);
}

static void store_row(const PgsinkScanRow* row, const PlannedScan* planned, TupleTableSlot* slot) {
  if (planned->output_count > 0) {
    place_group(row, planned, slot);
  } else {
    memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts);
    pgsink_place_row(row, planned->attributes, planned->plan.returned, slot->tts_values,
                     slot->tts_isnull);
  }
  ExecStoreVirtualTuple(slot);
}

TupleTableSlot* pgsink_iterate_scan(ForeignScanState* node) {
  RunningScan* running = node->fdw_state;
  if (running->stage == SCAN_UNSTARTED) start_scan(node, running);
  for (;;) {
    TupleTableSlot* slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);
    if (running->stage == SCAN_FALLEN_BACK) return next_from_fallback(node, slot);

    PgsinkScanRow row;
    PgsinkError error;
    if (!pgsink_core_scan_next(running->scan, &row, &error)) pgsink_raise(&error);
    if (row.overflowed) {
      running->stage = SCAN_FALLEN_BACK;
      continue;
    }
    if (!row.found) return slot;
    store_row(&row, &running->planned, slot);
    if (!row.has_bad_value || pgsink_check_bad_value(node, &row)) return slot;
    InstrCountFiltered1(node, 1);
    ResetExprContext(node->ss.ps.ps_ExprContext);
  }
}

void pgsink_rescan(ForeignScanState* node) {
  ((RunningScan*)node->fdw_state)->stage = SCAN_UNSTARTED;
}

void pgsink_end_scan(ForeignScanState* node) {
  if (node->fdw_state != NULL) MemoryContextDelete(((RunningScan*)node->fdw_state)->context);
}
