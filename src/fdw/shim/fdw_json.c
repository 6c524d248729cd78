// Recognises the expressions that take a field of a jsonb column as text.
#include "fdw/shim/fdw.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

static void add_step(StringInfo path, char kind, const char* text) {
  appendStringInfoChar(path, kind);
  appendBinaryStringInfo(path, text, (int)strlen(text) + 1);
}

// In #> and #>>, a number is a key in an object and an index in an array. It is not pushed down.
static bool add_keys(StringInfo path, ArrayType* array) {
  Datum* keys = NULL;
  bool* nulls = NULL;
  int count = 0;
  deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &keys, &nulls, &count);
  for (int i = 0; i < count; ++i) {
    if (nulls[i]) return false;
    const char* key = TextDatumGetCString(keys[i]);
    if (key[strspn(key, "+-0123456789 \t\n\v\f\r")] == '\0') return false;
    add_step(path, SCAN_STEP_KEY, key);
  }
  return count > 0;
}

static Var* add_steps(RelOptInfo* rel, Expr* expression, Oid result_type, StringInfo path) {
  if (!IsA(expression, OpExpr)) {
    Var* column = result_type == JSONBOID ? pgsink_own_column(rel, expression) : NULL;
    return column != NULL && column->vartype == JSONBOID ? column : NULL;
  }
  const OpExpr* step = castNode(OpExpr, expression);
  if (step->opresulttype != result_type || list_length(step->args) != 2) return NULL;
  const Const* operand = lsecond(step->args);
  if (!IsA(operand, Const) || operand->constisnull) return NULL;
  Var* column = add_steps(rel, linitial(step->args), JSONBOID, path);
  if (column == NULL) return NULL;
  switch (get_opcode(step->opno)) {
    case F_JSONB_OBJECT_FIELD:
    case F_JSONB_OBJECT_FIELD_TEXT:
      add_step(path, SCAN_STEP_KEY, TextDatumGetCString(operand->constvalue));
      return column;
    case F_JSONB_ARRAY_ELEMENT:
    case F_JSONB_ARRAY_ELEMENT_TEXT:
      add_step(path, SCAN_STEP_INDEX, psprintf("%d", DatumGetInt32(operand->constvalue)));
      return column;
    case F_JSONB_EXTRACT_PATH:
    case F_JSONB_EXTRACT_PATH_TEXT:
      return add_keys(path, DatumGetArrayTypeP(operand->constvalue)) ? column : NULL;
    default:
      return NULL;
  }
}

Var* pgsink_json_field(RelOptInfo* rel, Expr* expression, char* path) {
  if (IsA(expression, RelabelType)) expression = castNode(RelabelType, expression)->arg;
  if (!IsA(expression, OpExpr) || GetDatabaseEncoding() != PG_UTF8) return NULL;
  StringInfoData steps;
  initStringInfo(&steps);
  Var* column = add_steps(rel, expression, TEXTOID, &steps);
  if (column == NULL || steps.len >= kJsonPathBytes) return NULL;
  memcpy(path, steps.data, steps.len);
  return column;
}

const char* pgsink_describe_path(const char* path) {
  StringInfoData text;
  initStringInfo(&text);
  while (path[0] != '\0') {
    const char* next = path + strlen(path) + 1;
    appendStringInfo(&text, " %s %s", next[0] == '\0' ? "->>" : "->",
                     path[0] == SCAN_STEP_KEY ? quote_literal_cstr(path + 1) : path + 1);
    path = next;
  }
  return text.data;
}
