// GROUP BY date_trunc() or a cast to date. PostgreSQL computes the expression itself, but only once
// for each stretch of time in which it cannot change.
#include "fdw/shim/fdw.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

// What the calls on a column are known to do, from the innermost outwards.
typedef struct Cut {
  Var* column;
  // The result follows from the local time divided by this. Zero until a call has cut the time.
  int64 width;
  const char* zone;  // in which a timestamptz is read; null for the session's
} Cut;

struct PgsinkPeriods {
  Cut cut;
  ExprState* expression;
  ExprContext* context;
};

static const char* constant_text(Node* node) {
  const Const* constant = (Const*)node;
  return IsA(node, Const) && !constant->constisnull ? TextDatumGetCString(constant->constvalue)
                                                    : "";
}

static int64 width_of(const char* unit) {
  static const char* const kWholeDays[] = {"day", "week", "month", "quarter", "year", "decade"};
  for (size_t i = 0; i < lengthof(kWholeDays); ++i) {
    if (pg_strcasecmp(unit, kWholeDays[i]) == 0) return USECS_PER_DAY;
  }
  if (pg_strcasecmp(unit, "hour") == 0) return USECS_PER_HOUR;
  return pg_strcasecmp(unit, "minute") == 0 ? USECS_PER_MINUTE : 0;
}

// Any other name might be an abbreviation, which PostgreSQL looks up in another way.
static bool name_zone(Cut* cut, Node* name) {
  const char* zone = constant_text(name);
  if (cut->width == 0) {
    if (cut->zone != NULL || cut->column->vartype != TIMESTAMPTZOID) return false;
    cut->zone = zone;
  }
  return (pg_strcasecmp(zone, "UTC") == 0 || strchr(zone, '/') != NULL) && pg_tzset(zone) != NULL;
}

static bool cut_at(Cut* cut, int64 width) {
  if (cut->width == 0) cut->width = width;
  return width > 0;
}

// Whatever is computed from a cut time stays the same for as long as that does.
static bool find_cut(Node* expression, Cut* cut) {
  if (IsA(expression, Var)) {
    *cut = (Cut){castNode(Var, expression)};
    if (cut->column->vartype == DATEOID) cut->width = 1;
    return true;
  }
  if (!IsA(expression, FuncExpr)) return false;
  List* arguments = castNode(FuncExpr, expression)->args;
  switch (castNode(FuncExpr, expression)->funcid) {
    case F_DATE_TIMESTAMP:
    case F_DATE_TIMESTAMPTZ:
      return find_cut(linitial(arguments), cut) && cut_at(cut, USECS_PER_DAY);
    case F_DATE_TRUNC_TEXT_TIMESTAMP:
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
      return find_cut(lsecond(arguments), cut) &&
             cut_at(cut, width_of(constant_text(linitial(arguments))));
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
      return find_cut(lsecond(arguments), cut) && name_zone(cut, lthird(arguments)) &&
             cut_at(cut, width_of(constant_text(linitial(arguments))));
    case F_TIMEZONE_TEXT_TIMESTAMPTZ:
      return find_cut(lsecond(arguments), cut) && name_zone(cut, linitial(arguments));
    case F_TIMESTAMP_DATE:
    case F_TIMESTAMPTZ_DATE:
      return find_cut(linitial(arguments), cut);
    default:
      return false;
  }
}

Var* pgsink_period_column(RelOptInfo* rel, Expr* expression) {
  Cut cut;
  if (!IsA(expression, FuncExpr) || !find_cut((Node*)expression, &cut) || cut.width == 0) {
    return NULL;
  }
  return pgsink_plain_column(rel, (Expr*)cut.column);
}

// The executor takes the value of a CaseTestExpr from its context.
static Node* without_column(Node* node, void* unused) {
  if (node == NULL || !IsA(node, Var)) return expression_tree_mutator(node, without_column, unused);
  CaseTestExpr* value = makeNode(CaseTestExpr);
  value->typeId = castNode(Var, node)->vartype;
  value->typeMod = -1;
  return (Node*)value;
}

PgsinkPeriods* pgsink_create_periods(Expr* expression, EState* state) {
  PgsinkPeriods* periods = palloc0(sizeof(PgsinkPeriods));
  find_cut((Node*)expression, &periods->cut);
  periods->expression = ExecInitExpr((Expr*)without_column((Node*)expression, NULL), NULL);
  periods->context = CreateExprContext(state);
  return periods;
}

static int64 round_down(int64 value, int64 width) {
  return value - (value % width + width) % width;
}

// The zone's offset at `time`. Lowers `last` to the end of that offset, if it ends before.
static int64 offset_at(const pg_tz* zone, int64 time, int64* last) {
  const pg_time_t second = timestamptz_to_time_t(round_down(time, USECS_PER_SEC));
  long offset = 0;
  long next_offset = 0;
  int is_summer = 0;
  pg_time_t change = 0;
  const int found =
      pg_next_dst_boundary(&second, &offset, &is_summer, &change, &next_offset, &is_summer, zone);
  if (found != 0) *last = Min(*last, found > 0 ? time_t_to_timestamptz(change) - 1 : time);
  return offset * USECS_PER_SEC;
}

static void find_bounds(const Cut* cut, int64 time, PgsinkPeriod* period) {
  const pg_tz* zone = NULL;
  if (cut->column->vartype == TIMESTAMPTZOID) {
    zone = cut->zone != NULL ? pg_tzset(cut->zone) : session_timezone;
  }
  int64 last = PG_INT64_MAX;
  const int64 offset = zone != NULL ? offset_at(zone, time, &last) : 0;
  period->first = round_down(time + offset, cut->width) - offset;
  period->last = Min(last, period->first + cut->width - 1);
  if (zone == NULL) return;
  // On a day when the clocks change, the stretch begins with the last change before `time`.
  for (;;) {
    last = time;
    offset_at(zone, period->first, &last);
    if (last == time) return;
    period->first = last + 1;
  }
}

static void find_period(PgsinkPeriods* periods, int64 time, PgsinkPeriod* period) {
  find_bounds(&periods->cut, time, period);
  ResetExprContext(periods->context);
  periods->context->caseValue_datum = Int64GetDatum(time);
  periods->context->caseValue_isNull = false;
  bool is_null = false;
  period->value = ExecEvalExprSwitchContext(periods->expression, periods->context, &is_null);
}

bool pgsink_host_find_period(PgsinkPeriods* periods, int64_t time, PgsinkPeriod* period) {
  RETURN_CAUGHT(find_period(periods, time, period));
}
