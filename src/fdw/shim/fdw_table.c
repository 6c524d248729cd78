// Describes a foreign table to the core.
#include "fdw/shim/fdw.h"

#include "access/table.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "store/server/shim/options.h"

PgsinkServer pgsink_describe_server(Oid server) {
  const ForeignServer* found = GetForeignServer(server);
  return (PgsinkServer){pgsink_to_utf8(found->servername), pgsink_options(found->options)};
}

static PgsinkForeignColumn describe_column(Relation relation, AttrNumber number) {
  Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), number - 1);
  PgsinkForeignColumn column = {
      .name = pgsink_to_utf8(pstrdup(NameStr(attribute->attname))),
      .options = pgsink_options(GetForeignColumnOptions(RelationGetRelid(relation), number)),
  };
  pgsink_describe_type(attribute->atttypid, attribute->atttypmod, &column.type);
  return column;
}

PgsinkForeignTable pgsink_describe_table(Oid table, List* attributes) {
  const int count = list_length(attributes);
  PgsinkForeignColumn* columns = palloc(sizeof(PgsinkForeignColumn) * count);
  Relation relation = table_open(table, NoLock);
  for (int i = 0; i < count; ++i) {
    columns[i] = describe_column(relation, list_nth_int(attributes, i));
  }
  table_close(relation, NoLock);
  const ForeignTable* foreign = GetForeignTable(table);
  return (PgsinkForeignTable){
      .server = pgsink_describe_server(foreign->serverid),
      .name = pgsink_to_utf8(get_rel_name(table)),
      .options = pgsink_options(foreign->options),
      .column_count = count,
      .columns = columns,
  };
}

List* pgsink_all_attributes(Oid table) {
  Relation relation = table_open(table, NoLock);
  List* attributes = NIL;
  for (int i = 0; i < RelationGetNumberOfAttributes(relation); ++i) {
    if (!TupleDescAttr(RelationGetDescr(relation), i)->attisdropped) {
      attributes = lappend_int(attributes, i + 1);
    }
  }
  table_close(relation, NoLock);
  return attributes;
}
