// Writes rows straight into a plain table.
#include "store/server/shim/heap.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "store/server/shim/shortcuts.h"

enum { ROWS_AT_ONCE = 256 };

typedef struct Insertion {
  Relation relation;
  EState* executor;
  ResultRelInfo* result;
  const int* column_numbers;
  Datum* values;  // one row, in the table's order
  bool* nulls;
  TupleTableSlot* slots[ROWS_AT_ONCE];
} Insertion;

void pgsink_require_types(Relation relation, const int* column_numbers, const PgsinkRows* rows) {
  TupleDesc description = RelationGetDescr(relation);
  for (int i = 0; i < rows->width; ++i) {
    if (TupleDescAttr(description, column_numbers[i] - 1)->atttypid == rows->types[i]) continue;
    ereport(ERROR,
            (errcode(ERRCODE_DATATYPE_MISMATCH),
             errmsg("table \"%s\" was altered during the pass", RelationGetRelationName(relation)),
             errhint("Do not alter replicated tables from a trigger.")));
  }
}

void pgsink_require_insert_right(Relation relation, const int* column_numbers, int count) {
  const Oid table = RelationGetRelid(relation);
  if (pg_class_aclcheck(table, GetUserId(), ACL_INSERT) == ACLCHECK_OK) return;
  for (int i = 0; i < count; ++i) {
    if (pg_attribute_aclcheck(table, (AttrNumber)column_numbers[i], GetUserId(), ACL_INSERT) !=
        ACLCHECK_OK) {
      aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, RelationGetRelationName(relation));
    }
  }
}

Relation pgsink_open_key(Relation relation, LOCKMODE lock) {
  list_free(RelationGetIndexList(relation));  // fills in rd_pkindex
  return index_open(relation->rd_pkindex, lock);
}

int pgsink_given_column(const int* column_numbers, int count, int number) {
  for (int i = 0; i < count; ++i) {
    if (column_numbers[i] == number) return i;
  }
  elog(ERROR, "the rows lack column %d of their key", number);
}

static HeapTuple form_tuple(Insertion* insertion, const PgsinkRows* rows, size_t n) {
  pgsink_spread_row(rows, n, insertion->column_numbers, insertion->values, insertion->nulls);
  return heap_form_tuple(RelationGetDescr(insertion->relation), insertion->values,
                         insertion->nulls);
}

void pgsink_index_row(ResultRelInfo* result, TupleTableSlot* slot, EState* executor) {
#if PG_VERSION_NUM >= 160000
  ExecInsertIndexTuples(result, slot, executor, false, false, NULL, NIL, false);
#else
  ExecInsertIndexTuples(result, slot, executor, false, false, NULL, NIL);
#endif
}

static void insert_some(Insertion* insertion, const PgsinkRows* rows, size_t first, int count) {
  MemoryContext previous = MemoryContextSwitchTo(GetPerTupleMemoryContext(insertion->executor));
  for (int i = 0; i < count; ++i) {
    ExecStoreHeapTuple(form_tuple(insertion, rows, first + i), insertion->slots[i], true);
    if (RelationGetDescr(insertion->relation)->constr != NULL) {
      ExecConstraints(insertion->result, insertion->slots[i], insertion->executor);
    }
  }
  // With a bulk state, 16 and later add spare pages, which would keep every later batch from
  // appending.
  table_multi_insert(insertion->relation, insertion->slots, count, GetCurrentCommandId(true), 0,
                     NULL);
  for (int i = 0; i < count; ++i) {
    if (insertion->result->ri_NumIndices > 0) {
      pgsink_index_row(insertion->result, insertion->slots[i], insertion->executor);
    }
    ExecClearTuple(insertion->slots[i]);
  }
  MemoryContextSwitchTo(previous);
  ResetPerTupleExprContext(insertion->executor);
}

static void insert_rows(Oid table, const int* column_numbers, const PgsinkRows* rows,
                        bool with_indexes) {
  PreventCommandIfReadOnly("INSERT");
  Insertion insertion = {.relation = table_open(table, RowExclusiveLock),
                         .executor = CreateExecutorState(),
                         .column_numbers = column_numbers};
  pgsink_require_types(insertion.relation, column_numbers, rows);
  pgsink_require_insert_right(insertion.relation, column_numbers, rows->width);
  MemoryContext previous = MemoryContextSwitchTo(insertion.executor->es_query_cxt);
  insertion.result = makeNode(ResultRelInfo);
  InitResultRelInfo(insertion.result, insertion.relation, 0, NULL, 0);
  if (with_indexes) ExecOpenIndices(insertion.result, false);

  // A copy is not reference-counted, so the slots need no clean-up.
  TupleDesc description = CreateTupleDescCopy(RelationGetDescr(insertion.relation));
  insertion.values = palloc0(sizeof(Datum) * description->natts);
  insertion.nulls = memset(palloc(description->natts), true, description->natts);
  for (size_t i = 0; i < Min(rows->count, ROWS_AT_ONCE); ++i) {
    insertion.slots[i] = MakeSingleTupleTableSlot(description, &TTSOpsHeapTuple);
  }
  for (size_t first = 0; first < rows->count; first += ROWS_AT_ONCE) {
    insert_some(&insertion, rows, first, (int)Min(rows->count - first, ROWS_AT_ONCE));
  }

  ExecCloseIndices(insertion.result);
  MemoryContextSwitchTo(previous);
  FreeExecutorState(insertion.executor);
  table_close(insertion.relation, NoLock);
  CommandCounterIncrement();
}

bool pgsink_host_insert(uint32_t relation, const int* column_numbers, const PgsinkRows* rows,
                        bool with_indexes) {
  RETURN_CAUGHT(insert_rows(relation, column_numbers, rows, with_indexes));
}

static bool seize_empty(Oid table) {
  Relation relation = table_open(table, RowExclusiveLock);
  const bool seized = relation->rd_refcnt == 1 && RelationGetNumberOfBlocks(relation) == 0 &&
                      has_privs_of_role(GetUserId(), relation->rd_rel->relowner) &&
                      pgsink_may_postpone_indexes(relation) &&
                      ConditionalLockRelation(relation, AccessExclusiveLock) &&
                      RelationGetNumberOfBlocks(relation) == 0;
  table_close(relation, NoLock);
  return seized;
}

bool pgsink_host_seize_empty(uint32_t relation, bool* seized) {
  RETURN_CAUGHT(pgsink_use_scratch(); *seized = seize_empty(relation));
}
