// Describes a target table from the relation cache, which no snapshot can make stale.
#include "store/server/shim/shim.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "access/toast_compression.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

static void describe_storage(Relation relation, LOCKMODE lock, PgsinkRelation* out) {
  out->storage = hash_combine64(hash_combine64(out->storage, RelationGetRelid(relation)),
                                relation->rd_rel->relfilenode);
  if (!has_privs_of_role(relation->rd_rel->relowner, out->owner)) out->has_lesser_child = true;
  if (!relation->rd_rel->relhassubclass) return;
  List* children = find_inheritance_children(RelationGetRelid(relation), lock);
  for (int i = 0; i < list_length(children); ++i) {
    Relation child = relation_open(list_nth_oid(children, i), NoLock);
    describe_storage(child, lock, out);
    relation_close(child, NoLock);
  }
}

static void mark_key(Relation relation, PgsinkColumn* columns, int count) {
  // The relation's own rd_pkindex leaves out a deferrable key.
  List* indexes = RelationGetIndexList(relation);
  for (int n = 0; n < list_length(indexes); ++n) {
    HeapTuple row = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(list_nth_oid(indexes, n)));
    if (!HeapTupleIsValid(row)) continue;
    const FormData_pg_index* index = (Form_pg_index)GETSTRUCT(row);
    for (int part = 0; index->indisprimary && part < index->indnkeyatts; ++part) {
      for (int i = 0; i < count; ++i) {
        if (columns[i].number == index->indkey.values[part]) columns[i].key_position = part + 1;
      }
    }
    ReleaseSysCache(row);
  }
}

static void describe_columns(Relation relation, PgsinkRelation* out) {
  TupleDesc description = RelationGetDescr(relation);
  PgsinkColumn* columns = palloc0(sizeof(PgsinkColumn) * description->natts);
  for (int i = 0; i < description->natts; ++i) {
    Form_pg_attribute attribute = TupleDescAttr(description, i);
    if (attribute->attisdropped) continue;
    PgsinkColumn* column = &columns[out->column_count++];
    column->name = pstrdup(pgsink_to_utf8(NameStr(attribute->attname)));
    column->number = attribute->attnum;
    pgsink_describe_type(attribute->atttypid, attribute->atttypmod, &column->type);
    column->lz4 = attribute->attstorage == TYPSTORAGE_EXTENDED &&
                  attribute->attcompression == TOAST_LZ4_COMPRESSION;
    column->self_filling = attribute->atthasdef || attribute->attidentity != '\0' ||
                           column->type.oid != column->type.base_oid;
    if (attribute->attgenerated != '\0') out->plain = false;
  }
  mark_key(relation, columns, out->column_count);
  out->columns = columns;
}

static bool is_distributed(Relation relation) {
  static const char prefix[] = "truncate_trigger";
  for (int i = 0; relation->trigdesc != NULL && i < relation->trigdesc->numtriggers; ++i) {
    const Trigger* trigger = &relation->trigdesc->triggers[i];
    if (trigger->tgisinternal && strncmp(trigger->tgname, prefix, strlen(prefix)) == 0) return true;
  }
  return false;
}

static void describe_relation(const char* schema, const char* name, LOCKMODE lock,
                              PgsinkRelation* out) {
  RangeVar* qualified =
      makeRangeVar((char*)pgsink_to_server(schema), (char*)pgsink_to_server(name), -1);
  *out = (PgsinkRelation){.oid = RangeVarGetRelid(qualified, lock, true)};
  if (!OidIsValid(out->oid)) return;

  Relation relation = relation_open(out->oid, NoLock);
  const FormData_pg_class* facts = relation->rd_rel;
  out->owner = facts->relowner;
  out->is_table = facts->relkind == RELKIND_RELATION || facts->relkind == RELKIND_PARTITIONED_TABLE;
  if (out->is_table) {
    out->has_children = facts->relhassubclass;
    out->distributed = is_distributed(relation);
    out->row_security = facts->relrowsecurity;
    out->has_triggers = relation->trigdesc != NULL || facts->relhassubclass;
    out->plain = relation->rd_tableam == GetHeapamTableAmRoutine() && !out->has_triggers &&
                 !out->row_security && !facts->relhasrules && !facts->relispartition;
    describe_storage(relation, lock, out);
    describe_columns(relation, out);
  }
  relation_close(relation, NoLock);
}

bool pgsink_host_describe_relation(const char* schema, const char* name, bool for_writing,
                                   PgsinkRelation* relation) {
  RETURN_CAUGHT(pgsink_use_scratch(); describe_relation(
                    schema, name, for_writing ? RowExclusiveLock : AccessShareLock, relation));
}
