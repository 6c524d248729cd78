// Which WHERE clauses the core can judge just as PostgreSQL would.
#include "fdw/shim/fdw.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"
#include "utils/typcache.h"

static bool is_integer(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID; }
static bool is_real(Oid type) { return type == FLOAT4OID || type == FLOAT8OID; }
static bool is_text(Oid type) { return type == TEXTOID || type == VARCHAROID; }

bool pgsink_orders_by_number(Oid type) {
  return is_integer(type) || is_real(type) || type == BOOLOID || type == DATEOID ||
         type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

Var* pgsink_own_column(RelOptInfo* rel, Expr* expression) {
  if (!IsA(expression, Var)) return NULL;
  Var* var = castNode(Var, expression);
  return var->varno == (int)rel->relid && var->varlevelsup == 0 && var->varattno > 0 ? var : NULL;
}

// A typmod, a domain or another encoding would change or refuse the value after the core saw it.
Var* pgsink_plain_column(RelOptInfo* rel, Expr* expression) {
  if (IsA(expression, RelabelType)) expression = castNode(RelabelType, expression)->arg;
  Var* var = pgsink_own_column(rel, expression);
  if (var == NULL) return NULL;
  const Oid type = var->vartype;
  const bool has_key = pgsink_orders_by_number(type) || type == BYTEAOID || type == UUIDOID ||
                       (is_text(type) && GetDatabaseEncoding() == PG_UTF8);
  return has_key && var->vartypmod < 0 ? var : NULL;
}

// Starts the clause afresh with what it tests: a column, or a field of one.
static bool push_subject(RelOptInfo* rel, Expr* expression, PushedClause* pushed) {
  memset(pushed, 0, sizeof *pushed);
  const Var* column = pgsink_plain_column(rel, expression);
  pushed->column_type = column != NULL ? column->vartype : TEXTOID;
  if (column == NULL) column = pgsink_json_field(rel, expression, pushed->path);
  if (column != NULL) pushed->attribute = column->varattno;
  return column != NULL;
}

bool pgsink_compares_bytes(Oid collation) {
  return !OidIsValid(collation) || get_collation_isdeterministic(collation);
}

static bool orders_bytes(Oid collation) {
#if PG_VERSION_NUM >= 180000
  return pg_newlocale_from_collation(collation)->collate_is_c;
#else
  return lc_collate_is_c(collation);
#endif
}

// fdw_conditions.c widens a date or a timestamp as the comparison itself does.
static bool can_compare(Oid column, Oid value) {
  if (is_integer(column)) return is_integer(value);
  if (is_real(column)) return is_real(value);
  if (is_text(column)) return value == TEXTOID;
  if (column == TIMESTAMPTZOID && value == TIMESTAMPOID) return true;
  return value == column ||
         (value == DATEOID && (column == TIMESTAMPTZOID || column == TIMESTAMPOID));
}

// PostgreSQL rejects a pattern that ends in its escape only for rows that match up to there.
static bool ends_in_backslash(Expr* pattern) {
  if (!IsA(pattern, Const) || castNode(Const, pattern)->constisnull) return false;
  const char* bytes = TextDatumGetCString(castNode(Const, pattern)->constvalue);
  return bytes[0] != '\0' && bytes[strlen(bytes) - 1] == '\\';
}

// By the operator's place in the type's own b-tree family, never by its name.
static bool find_test(Oid operator_oid, Oid column_type, ScanTest* test) {
  static const ScanTest tests[] = {
      [BTLessStrategyNumber] = SCAN_LESS,       [BTLessEqualStrategyNumber] = SCAN_LESS_EQUAL,
      [BTEqualStrategyNumber] = SCAN_EQUAL,     [BTGreaterEqualStrategyNumber] = SCAN_GREATER_EQUAL,
      [BTGreaterStrategyNumber] = SCAN_GREATER,
  };
  static const Oid pattern_functions[] = {[SCAN_LIKE] = F_TEXTLIKE,
                                          [SCAN_NOT_LIKE] = F_TEXTNLIKE,
                                          [SCAN_ILIKE] = F_TEXTICLIKE,
                                          [SCAN_NOT_ILIKE] = F_TEXTICNLIKE};
  const Oid function = get_opcode(operator_oid);
  for (*test = SCAN_LIKE; *test <= SCAN_NOT_ILIKE; ++*test) {
    if (pattern_functions[*test] == function) return true;
  }
  const Oid family = lookup_type_cache(column_type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
  const int strategy = get_op_opfamily_strategy(operator_oid, family);
  *test = strategy != InvalidStrategy ? tests[strategy] : SCAN_NOT_EQUAL;
  return strategy != InvalidStrategy ||
         get_op_opfamily_strategy(get_negator(operator_oid), family) == BTEqualStrategyNumber;
}

static bool push_comparison(Oid operator_oid, Oid collation, PushedClause* pushed) {
  if (!OidIsValid(operator_oid)) return false;
  const Oid type = pushed->column_type;
  Oid left_type = InvalidOid;
  op_input_types(operator_oid, &left_type, &pushed->value_type);
  if (left_type != (is_text(type) ? TEXTOID : type) || !can_compare(type, pushed->value_type) ||
      !find_test(operator_oid, type, &pushed->test)) {
    return false;
  }
  if (!is_text(type)) return true;
  pushed->collation = collation;
  return OidIsValid(collation) &&
         (scan_test_orders(pushed->test) ? orders_bytes(collation)
                                         : pgsink_compares_bytes(collation));
}

static bool push_operator(RelOptInfo* rel, OpExpr* clause, PushedClause* pushed, Expr** value) {
  if (list_length(clause->args) != 2) return false;
  if (!push_subject(rel, linitial(clause->args), pushed)) {
    *value = linitial(clause->args);
    return push_subject(rel, lsecond(clause->args), pushed) &&
           push_comparison(get_commutator(clause->opno), clause->inputcollid, pushed);
  }
  *value = lsecond(clause->args);
  if (!push_comparison(clause->opno, clause->inputcollid, pushed)) return false;
  if (scan_test_is_like(pushed->test) && ends_in_backslash(*value)) return false;
  return !scan_test_ignores_case(pushed->test) || pgsink_can_ignore_case(pushed->collation, *value);
}

static bool push_array(RelOptInfo* rel, ScalarArrayOpExpr* clause, PushedClause* pushed,
                       Expr** value) {
  *value = lsecond(clause->args);
  if (!push_subject(rel, linitial(clause->args), pushed) ||
      !push_comparison(clause->opno, clause->inputcollid, pushed)) {
    return false;
  }
  pushed->is_array = true;
  return pushed->test == (clause->useOr ? SCAN_EQUAL : SCAN_NOT_EQUAL);
}

// A test that needs no operator. Its value is a boolean, which tests for NULL ignore.
static bool push_simple(RelOptInfo* rel, Expr* subject, ScanTest test, bool truth,
                        PushedClause* pushed, Expr** value) {
  if (!push_subject(rel, subject, pushed)) return false;
  pushed->test = test;
  pushed->value_type = BOOLOID;
  *value = (Expr*)makeBoolConst(truth, false);
  return true;
}

// `c = 1 OR c = 2` is `c = ANY (ARRAY[1, 2])`.
static bool push_alternatives(RelOptInfo* rel, List* arms, PushedClause* pushed, Expr** value) {
  ArrayExpr* array = makeNode(ArrayExpr);
  ListCell* cell = NULL;
  foreach (cell, arms) {
    PushedClause arm;
    if (!IsA(lfirst(cell), OpExpr) || !push_operator(rel, lfirst(cell), &arm, value)) return false;
    if (array->elements == NIL) *pushed = arm;
    if (arm.test != SCAN_EQUAL || arm.attribute != pushed->attribute ||
        arm.value_type != pushed->value_type ||
        memcmp(arm.path, pushed->path, sizeof arm.path) != 0) {
      return false;
    }
    array->elements = lappend(array->elements, *value);
  }
  array->element_typeid = pushed->value_type;
  array->array_typeid = get_array_type(pushed->value_type);
  array->location = -1;
  pushed->is_array = true;
  *value = (Expr*)array;
  return true;
}

static bool push_expression(RelOptInfo* rel, Expr* clause, PushedClause* pushed, Expr** value) {
  if (IsA(clause, OpExpr)) return push_operator(rel, (OpExpr*)clause, pushed, value);
  if (IsA(clause, ScalarArrayOpExpr)) {
    return push_array(rel, (ScalarArrayOpExpr*)clause, pushed, value);
  }
  if (is_orclause(clause)) return push_alternatives(rel, ((BoolExpr*)clause)->args, pushed, value);
  if (IsA(clause, NullTest)) {
    const NullTest* test = (NullTest*)clause;
    return push_simple(rel, test->arg, test->nulltesttype == IS_NULL ? SCAN_IS_NULL : SCAN_NOT_NULL,
                       true, pushed, value);
  }
  if (IsA(clause, BooleanTest)) {
    const BooleanTest* test = (BooleanTest*)clause;
    return (test->booltesttype == IS_TRUE || test->booltesttype == IS_FALSE) &&
           push_simple(rel, test->arg, SCAN_EQUAL, test->booltesttype == IS_TRUE, pushed, value);
  }
  const bool negated = is_notclause(clause);
  return push_simple(rel, negated ? get_notclausearg(clause) : clause, SCAN_EQUAL, !negated, pushed,
                     value);
}

// The value is computed once for each scan, so it must be the same for every row.
bool pgsink_push_clause(PlannerInfo* root, RelOptInfo* rel, RestrictInfo* clause,
                        PushedClause* pushed, Expr** value) {
  return !clause->pseudoconstant && push_expression(rel, clause->clause, pushed, value) &&
         !bms_is_member((int)rel->relid, pull_varnos(root, (Node*)*value)) &&
         !contain_volatile_functions((Node*)*value) && !contain_subplans((Node*)*value);
}
