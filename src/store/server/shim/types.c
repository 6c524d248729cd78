// Looks types up, and finishes values that the core cannot build alone.
#include "store/server/shim/shim.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "parser/parse_coerce.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

void pgsink_describe_type(Oid oid, int32 typmod, PgsinkType* type) {
  *type = (PgsinkType){.oid = oid, .typmod = typmod, .base_typmod = typmod};
  type->base_oid = getBaseTypeAndTypmod(oid, &type->base_typmod);
  get_typlenbyval(oid, &type->length, &type->by_value);
}

bool pgsink_host_describe_type(uint32_t oid, int32_t typmod, PgsinkType* type) {
  RETURN_CAUGHT(pgsink_describe_type(oid, typmod, type));
}

static void parse_type(const char* name, PgsinkType* type) {
  Oid oid = InvalidOid;
  int32 typmod = -1;
  // The last argument, missing_ok in 15 and an error context later, is "none" either way.
  parseTypeString(pgsink_to_server(name), &oid, &typmod, 0);
  pgsink_describe_type(oid, typmod, type);
}

bool pgsink_host_parse_type(const char* name, PgsinkType* type) {
  RETURN_CAUGHT(pgsink_use_scratch(); parse_type(name, type));
}

bool pgsink_host_type_name(const PgsinkType* type, const char** name) {
  RETURN_CAUGHT(pgsink_use_scratch();
                *name = pgsink_to_utf8(format_type_with_typemod(type->oid, type->typmod)));
}

static Datum from_input(const PgsinkType* type, Datum value) {
  Oid function = InvalidOid;
  Oid parameter = InvalidOid;
  getTypeInputInfo(type->base_oid, &function, &parameter);
  char* input = (char*)pgsink_to_server(TextDatumGetCString(value));
  const Datum result = OidInputFunctionCall(function, input, parameter, type->base_typmod);
  // PostgreSQL would drop the blanks that do not fit.
  if (type->base_oid == VARCHAROID && VARSIZE_ANY_EXHDR(DatumGetPointer(result)) < strlen(input)) {
    ereport(ERROR, (errcode(ERRCODE_STRING_DATA_RIGHT_TRUNCATION),
                    errmsg("value too long for type %s",
                           format_type_with_typemod(type->base_oid, type->base_typmod))));
  }
  return result;
}

static Datum with_typmod(const PgsinkType* type, Datum value) {
  Oid function = InvalidOid;
  if (type->base_typmod < 0 ||
      find_typmod_coercion_function(type->base_oid, &function) != COERCION_PATH_FUNC) {
    return value;
  }
  const Datum fitted =
      OidFunctionCall3(function, value, Int32GetDatum(type->base_typmod), BoolGetDatum(false));
  const bool is_same = type->base_oid == NUMERICOID
                           ? DatumGetBool(DirectFunctionCall2(numeric_eq, fitted, value))
                           : !type->by_value || fitted == value;
  if (!is_same) {
    ereport(ERROR, (errcode(ERRCODE_DATA_EXCEPTION),
                    errmsg("value would be rounded to fit type %s",
                           format_type_with_typemod(type->base_oid, type->base_typmod))));
  }
  return fitted;
}

static Datum adapt(const PgsinkType* type, bool from_text, Datum value, bool is_null) {
  if (!is_null) {
    value = from_text ? from_input(type, value) : with_typmod(type, value);
    if (type->length == -1) value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
  }
  if (type->oid != type->base_oid) domain_check(value, is_null, type->oid, NULL, NULL);
  return value;
}

bool pgsink_host_adapt(const PgsinkType* type, bool from_text, uintptr_t* value, bool is_null) {
  RETURN_CAUGHT(pgsink_use_scratch(); *value = adapt(type, from_text, *value, is_null));
}
