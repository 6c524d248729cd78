// Hands options to the core, and validates them.
#include "store/server/shim/options.h"

#include "access/reloptions.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_user_mapping.h"
#include "commands/defrem.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/acl.h"

PgsinkOptions pgsink_options(List* definitions) {
  const int count = list_length(definitions);
  PgsinkOption* items = palloc(sizeof(PgsinkOption) * count);
  for (int i = 0; i < count; ++i) {
    DefElem* definition = list_nth_node(DefElem, definitions, i);
    items[i].name = pgsink_to_utf8(definition->defname);
    items[i].value = pgsink_to_utf8(defGetString(definition));
  }
  return (PgsinkOptions){count, items};
}

static PgsinkOptionOwner owner_of(Oid catalog) {
  switch (catalog) {
    case ForeignServerRelationId:
      return PGSINK_SERVER;
    case UserMappingRelationId:
      return PGSINK_USER_MAPPING;
    case ForeignTableRelationId:
      return PGSINK_FOREIGN_TABLE;
    case AttributeRelationId:
      return PGSINK_COLUMN;
    default:
      return PGSINK_WRAPPER;
  }
}

PG_FUNCTION_INFO_V1(pgsink_validator);
Datum pgsink_validator(PG_FUNCTION_ARGS) {
  const PgsinkOptions options = pgsink_options(untransformRelOptions(PG_GETARG_DATUM(0)));
  const bool may_read_files = has_privs_of_role(GetUserId(), ROLE_PG_READ_SERVER_FILES);
  PgsinkError error;
  if (!pgsink_core_validate(owner_of(PG_GETARG_OID(1)), &options, may_read_files, &error)) {
    pgsink_raise(&error);
  }
  PG_RETURN_VOID();
}
