// A refused or repaired value is reported only if the query's filters let its row through.
#include "fdw/shim/fdw.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/acl.h"

bool pgsink_may_show_values(Oid table) {
  return pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

static bool reads_refused_value(ForeignScan* plan, const RunningScan* running, Node* filter) {
  Bitmapset* used = NULL;
  pull_varattnos(filter, plan->scan.scanrelid, &used);
  for (int member = -1; (member = bms_next_member(used, member)) >= 0;) {
    const int attribute = member + FirstLowInvalidHeapAttributeNumber;
    const int column = pgsink_column_of(running->planned.attributes, attribute);
    if (attribute == 0 || pgsink_core_scan_is_refused(running->scan, column)) return true;
  }
  return false;
}

// A filter on a refused value has no answer, so only the others are asked.
static bool passes_other_filters(ForeignScanState* node, RunningScan* running) {
  ForeignScan* plan = castNode(ForeignScan, node->ss.ps.plan);
  for (int i = 0; i < running->planned.plan.local_filters; ++i) {
    Node* filter = list_nth(plan->scan.plan.qual, i);
    if (i == list_length(running->filters)) {
      MemoryContext previous = MemoryContextSwitchTo(node->ss.ps.state->es_query_cxt);
      running->filters = lappend(running->filters, ExecInitQual(list_make1(filter), &node->ss.ps));
      MemoryContextSwitchTo(previous);
    }
    if (reads_refused_value(plan, running, filter)) continue;
    if (!ExecQual(list_nth(running->filters, i), node->ss.ps.ps_ExprContext)) return false;
  }
  return true;
}

bool pgsink_check_bad_value(ForeignScanState* node, const PgsinkScanRow* row) {
  RunningScan* running = node->fdw_state;
  ExprContext* context = node->ss.ps.ps_ExprContext;
  context->ecxt_scantuple = node->ss.ss_ScanTupleSlot;
  context->ecxt_scantuple->tts_tableOid = running->planned.table;
  const bool passes =
      row->has_refusal ? passes_other_filters(node, running) : ExecQual(node->ss.ps.qual, context);
  PgsinkError error;
  if (passes && !pgsink_core_scan_report_bad_value(running->scan, &error)) pgsink_raise(&error);
  return passes;
}
