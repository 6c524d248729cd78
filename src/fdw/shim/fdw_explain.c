// What EXPLAIN shows of a Foreign Scan node.
#include "fdw/shim/fdw.h"

#include "catalog/pg_type.h"
#include "commands/explain.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

static const char* column_name(const PlannedScan* planned, int attribute) {
  return quote_identifier(get_attname(planned->table, (AttrNumber)attribute, false));
}

static const char* clause_text(const PlannedScan* planned, const PushedClause* clause, Node* value,
                               List* names) {
  static const char* const symbols[] = {
      [SCAN_EQUAL] = "=",         [SCAN_NOT_EQUAL] = "<>",
      [SCAN_LESS] = "<",          [SCAN_LESS_EQUAL] = "<=",
      [SCAN_GREATER] = ">",       [SCAN_GREATER_EQUAL] = ">=",
      [SCAN_LIKE] = "LIKE",       [SCAN_NOT_LIKE] = "NOT LIKE",
      [SCAN_ILIKE] = "ILIKE",     [SCAN_NOT_ILIKE] = "NOT ILIKE",
      [SCAN_IS_NULL] = "IS NULL", [SCAN_NOT_NULL] = "IS NOT NULL",
  };
  const char* start = psprintf("%s%s %s", column_name(planned, clause->attribute),
                               pgsink_describe_path(clause->path), symbols[clause->test]);
  if (!scan_test_takes_value(clause->test)) return start;
  const char* text = deparse_expression(value, names, false, false);
  if (!clause->is_array) return psprintf("%s %s", start, text);
  return psprintf("%s %s (%s)", start, clause->test == SCAN_EQUAL ? "ANY" : "ALL", text);
}

static void explain_clauses(ForeignScan* plan, const PlannedScan* planned, ExplainState* explain) {
  List* names = set_deparse_context_plan(explain->deparse_cxt, &plan->scan.plan, NIL);
  List* texts = NIL;
  for (int i = 0; i < list_length(plan->fdw_exprs); ++i) {
    texts = lappend(texts, (char*)clause_text(planned, &planned->clauses[i],
                                              list_nth(plan->fdw_exprs, i), names));
  }
  if (texts != NIL) ExplainPropertyList("Pushed Filters", texts, explain);
}

static void explain_order(const PlannedScan* planned, ExplainState* explain) {
  const PgsinkScanPlan* plan = &planned->plan;
  if (plan->order_column < 0) return;
  const char* order =
      psprintf("%s%s", column_name(planned, list_nth_int(planned->attributes, plan->order_column)),
               plan->descending ? " DESC" : "");
  if (plan->top_rows > 0) {
    ExplainPropertyText("Pushed Limit", psprintf("%d by %s", plan->top_rows, order), explain);
  } else {
    ExplainPropertyText("Pushed Order", order, explain);
  }
}

// EXPLAIN must not evaluate an expression, so anything but a constant gets a stand-in.
static PgsinkConditions example_conditions(ForeignScan* plan, const PlannedScan* planned) {
  PgsinkConditions conditions = {0, palloc(sizeof(PgsinkCondition) * list_length(plan->fdw_exprs))};
  for (int i = 0; i < list_length(plan->fdw_exprs); ++i) {
    PushedClause* clause = palloc(sizeof(PushedClause));
    *clause = planned->clauses[i];
    const Const* constant = list_nth(plan->fdw_exprs, i);
    Datum value = 0;
    if (IsA(constant, Const) && !constant->constisnull) {
      value = constant->constvalue;
    } else {
      clause->is_array = false;
      if (!get_typbyval(clause->value_type)) value = CStringGetTextDatum("as long as a UUID");
    }
    pgsink_add_condition(&conditions, planned->attributes, clause, value, false);
  }
  return conditions;
}

void pgsink_explain_scan(ForeignScanState* node, ExplainState* explain) {
  ForeignScan* plan = castNode(ForeignScan, node->ss.ps.plan);
  const RunningScan* running = node->fdw_state;
  const PlannedScan* planned = &running->planned;
  if (planned->output_count > 0) {
    ExplainPropertyText("Pushed Aggregation", quote_identifier(get_rel_name(planned->table)),
                        explain);
  }
  explain_clauses(plan, planned, explain);
  explain_order(planned, explain);
  if (!explain->verbose) return;

  const PgsinkConditions conditions = example_conditions(plan, planned);
  PgsinkScanReport report;
  PgsinkError error;
  if (!pgsink_core_scan_report(running->scan, &conditions, &report, &error)) pgsink_raise(&error);
  List* searches = NIL;
  for (int i = 0; i < report.query_count - 1; ++i) {
    searches = lappend(searches, (char*)pgsink_to_server(report.queries[i]));
  }
  if (searches != NIL) ExplainPropertyList("SQLite Index Searches", searches, explain);
  ExplainPropertyText("SQLite Query", pgsink_to_server(report.queries[report.query_count - 1]),
                      explain);
  if (!explain->analyze) return;
  ExplainPropertyUInteger("SQLite Pages", NULL, report.pages, explain);
  ExplainPropertyInteger("Reader Threads", NULL, report.threads, explain);
}
