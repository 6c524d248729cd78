// From a pushed clause and its value at run time to a condition for the core.
#include "fdw/shim/fdw.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

typedef enum ClauseOutcome { CLAUSE_TESTS_ROWS, CLAUSE_IS_TRUE, CLAUSE_IS_FALSE } ClauseOutcome;

static bool needs_widening(const PushedClause* clause) {
  return clause->value_type != clause->column_type &&
         (clause->column_type == TIMESTAMPOID || clause->column_type == TIMESTAMPTZOID);
}

// On overflow these give an infinity, which compares rightly with any time that the core reads.
static Datum widen(const PushedClause* clause, Datum value) {
  int overflow = 0;
  if (clause->value_type == TIMESTAMPOID) {
    return TimestampTzGetDatum(
        timestamp2timestamptz_opt_overflow(DatumGetTimestamp(value), &overflow));
  }
  const DateADT date = DatumGetDateADT(value);
  return TimestampGetDatum(clause->column_type == TIMESTAMPOID
                               ? date2timestamp_opt_overflow(date, &overflow)
                               : date2timestamptz_opt_overflow(date, &overflow));
}

static Datum prepare(const PushedClause* clause, Datum value) {
  if (needs_widening(clause)) return widen(clause, value);
  if (clause->value_type != TEXTOID && clause->value_type != BYTEAOID) return value;
  return PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
}

static ClauseOutcome take_array(const PushedClause* clause, ArrayType* array,
                                PgsinkCondition* condition) {
  int16 length = 0;
  bool by_value = false;
  char alignment = 0;
  get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
  Datum* values = NULL;
  bool* nulls = NULL;
  int count = 0;
  deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, &values, &nulls,
                    &count);
  int kept = 0;
  for (int i = 0; i < count; ++i) {
    if (!nulls[i]) values[kept++] = prepare(clause, values[i]);
  }
  condition->values = (const uintptr_t*)values;
  condition->value_count = kept;
  if (clause->test == SCAN_EQUAL) return kept == 0 ? CLAUSE_IS_FALSE : CLAUSE_TESTS_ROWS;
  // <> ALL of nothing holds even for NULL; of a list with a NULL it never does.
  if (count == 0) return CLAUSE_IS_TRUE;
  return kept < count ? CLAUSE_IS_FALSE : CLAUSE_TESTS_ROWS;
}

static ClauseOutcome make_condition(const PushedClause* clause, Datum value, bool is_null,
                                    PgsinkCondition* condition) {
  if (is_null) return CLAUSE_IS_FALSE;
  *condition = (PgsinkCondition){
      .test = clause->test,
      .value_type = needs_widening(clause) ? clause->column_type : clause->value_type,
      .path = clause->path,
  };
  if (!scan_test_takes_value(clause->test)) return CLAUSE_TESTS_ROWS;
  if (clause->is_array) return take_array(clause, DatumGetArrayTypeP(value), condition);
  uintptr_t* single = palloc(sizeof(uintptr_t));
  *single = scan_test_ignores_case(clause->test)
                ? pgsink_lower_pattern(clause->collation, value, &condition->case_pairs)
                : prepare(clause, value);
  condition->values = single;
  condition->value_count = 1;
  return CLAUSE_TESTS_ROWS;
}

void pgsink_add_condition(PgsinkConditions* conditions, List* attributes,
                          const PushedClause* clause, Datum value, bool is_null) {
  PgsinkCondition condition;
  const ClauseOutcome outcome = make_condition(clause, value, is_null, &condition);
  conditions->never |= outcome == CLAUSE_IS_FALSE;
  if (outcome != CLAUSE_TESTS_ROWS) return;
  condition.column = pgsink_column_of(attributes, clause->attribute);
  conditions->items[conditions->count++] = condition;
}
