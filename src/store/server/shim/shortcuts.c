#include "store/server/shim/shortcuts.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/transam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/catalog.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "utils/evtcache.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

// Raise this only once test_page_load.py passes on the new major version.
enum { NEWEST_TESTED_MAJOR = 18 };

static bool direct_pages = true;

void pgsink_define_direct_pages(void) {
  DefineCustomBoolVariable("pgsink.direct_pages", "Lets large writes build whole pages.",
                           "When off, PostgreSQL's own functions write every row.", &direct_pages,
                           true, PGC_USERSET, 0, NULL, NULL, NULL);
}

static bool is_users(Oid object) { return object >= FirstNormalObjectId; }

static bool is_users_function(Oid function, void* context) {
  return is_users(function) || func_volatile(function) != PROVOLATILE_IMMUTABLE;
}

static bool calls_user_code(Node* expression, void* context) {
  if (expression == NULL) return false;
  return IsA(expression, CoerceToDomain) ||
         check_functions_in_node(expression, is_users_function, context) ||
         expression_tree_walker(expression, calls_user_code, context);
}

static bool index_runs_user_code(Oid oid) {
  Relation index = index_open(oid, AccessShareLock);
  bool runs = calls_user_code((Node*)RelationGetIndexExpressions(index), NULL) ||
              calls_user_code((Node*)RelationGetIndexPredicate(index), NULL);
  for (int part = 0; part < IndexRelationGetNumberOfKeyAttributes(index); ++part) {
    runs = runs || is_users(index->rd_opfamily[part]);
  }
  index_close(index, AccessShareLock);
  return runs;
}

// Such code could read the table while its files or indexes are only half written.
static bool runs_user_code(Relation relation) {
  TupleDesc description = RelationGetDescr(relation);
  for (int i = 0; i < description->natts; ++i) {
    if (is_users(TupleDescAttr(description, i)->atttypid)) return true;
  }
  for (int i = 0; description->constr != NULL && i < description->constr->num_check; ++i) {
    if (calls_user_code(stringToNode(description->constr->check[i].ccbin), NULL)) return true;
  }
  List* indexes = RelationGetIndexList(relation);
  for (int i = 0; i < list_length(indexes); ++i) {
    if (index_runs_user_code(list_nth_oid(indexes, i))) return true;
  }
  return false;
}

// Any index can reject a value that is too long for it; the core bounds only the key.
static bool indexes_only_the_key(Relation relation) {
  List* indexes = RelationGetIndexList(relation);
  Bitmapset* key = RelationGetIndexAttrBitmap(relation, INDEX_ATTR_BITMAP_PRIMARY_KEY);
  bool only_key = true;
  for (int i = 0; i < list_length(indexes); ++i) {
    Relation index = index_open(list_nth_oid(indexes, i), AccessShareLock);
    const FormData_pg_index* facts = index->rd_index;
    if (!facts->indisprimary && (facts->indisunique || facts->indisexclusion)) only_key = false;
    for (int part = 0; part < facts->indnkeyatts; ++part) {
      const Oid collation = index->rd_indcollation[part];
      if (OidIsValid(collation) && !get_collation_isdeterministic(collation)) only_key = false;
    }
    for (int part = 0; part < facts->indnatts; ++part) {
      if (!bms_is_member(facts->indkey.values[part] - FirstLowInvalidHeapAttributeNumber, key)) {
        only_key = false;
      }
    }
    index_close(index, AccessShareLock);
  }
  return only_key;
}

static bool has_event_triggers(void) {
  return EventCacheLookup(EVT_DDLCommandStart) != NIL || EventCacheLookup(EVT_DDLCommandEnd) != NIL;
}

static bool may_lay_out_pages(Relation relation) {
  return direct_pages && PG_MAJORVERSION_NUM <= NEWEST_TESTED_MAJOR &&
         RelationIsPermanent(relation);
}

bool pgsink_may_build_index(Relation relation) {
#if PG_VERSION_NUM < 170000
  // Rows may have been pruned early, so CREATE INDEX must hide the index from older snapshots.
  if (old_snapshot_threshold >= 0) return false;
#endif
  // Our own build would fire no event trigger.
  return may_lay_out_pages(relation) && !has_event_triggers();
}

bool pgsink_may_postpone_indexes(Relation relation) {
  // Only an insert into an index meets the predicate locks of those who have searched it.
  if (IsolationIsSerializable()) return false;
  // An event trigger can fire as one table's indexes are built, while the next table is loading.
  if (has_event_triggers()) return false;
  return indexes_only_the_key(relation) && !runs_user_code(relation);
}

bool pgsink_may_build_pages(Relation relation) {
  TupleDesc description = RelationGetDescr(relation);
  if (!may_lay_out_pages(relation) || RelationIsLogicallyLogged(relation) ||
      (description->constr != NULL && description->constr->num_check > 0)) {
    return false;
  }
  const Bitmapset* key = RelationGetIndexAttrBitmap(relation, INDEX_ATTR_BITMAP_PRIMARY_KEY);
  Size largest_row = MAXALIGN(SizeofHeapTupleHeader + BITMAPLEN(description->natts));
  for (int i = 0; i < description->natts; ++i) {
    const FormData_pg_attribute* attribute = TupleDescAttr(description, i);
    const bool is_key = bms_is_member(attribute->attnum - FirstLowInvalidHeapAttributeNumber, key);
    if (attribute->attnotnull && !is_key) return false;
    if (attribute->attlen < 0 && attribute->attstorage == TYPSTORAGE_PLAIN) return false;
    largest_row += MAXALIGN(attribute->attlen > 0 ? (Size)attribute->attlen : TOAST_POINTER_SIZE);
  }
  return largest_row <= MaxHeapTupleSize && !runs_user_code(relation);
}
