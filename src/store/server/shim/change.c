// Updates and deletes rows of a plain table, without a statement for each.
#include "store/server/shim/heap.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "store/server/shim/change.h"

typedef struct Changer {
  Relation relation;
  Relation index;
  EState* executor;
  ResultRelInfo* result;
  IndexScanDesc scan;
  SnapshotData snapshot;  // sees our own changes, and names whoever else is making one
  ScanKeyData keys[INDEX_MAX_KEYS];
  int key_columns[INDEX_MAX_KEYS];  // among the given ones
  const int* column_numbers;
  int width;
  AclMode granted;
  TupleTableSlot* stored;
  TupleTableSlot* wanted;
} Changer;

static void require_right(Changer* changer, AclMode right, int column_number) {
  if ((changer->granted & right) != 0) return;
  if (right != ACL_DELETE &&
      pg_attribute_aclcheck(RelationGetRelid(changer->relation), (AttrNumber)column_number,
                            GetUserId(), right) == ACLCHECK_OK) {
    return;
  }
  aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, RelationGetRelationName(changer->relation));
}

static void prepare_key(Changer* changer, int part) {
  Relation index = changer->index;
  const int number = index->rd_index->indkey.values[part];
  require_right(changer, ACL_SELECT, number);
  changer->key_columns[part] = pgsink_given_column(changer->column_numbers, changer->width, number);
  const Oid type = index->rd_opcintype[part];
  const Oid equals =
      get_opfamily_member(index->rd_opfamily[part], type, type, BTEqualStrategyNumber);
  ScanKeyEntryInitialize(&changer->keys[part], 0, (AttrNumber)(part + 1), BTEqualStrategyNumber,
                         InvalidOid, index->rd_indcollation[part], get_opcode(equals), 0);
}

static void open_key(Changer* changer) {
  changer->index = pgsink_open_key(changer->relation, RowExclusiveLock);
  const int parts = IndexRelationGetNumberOfKeyAttributes(changer->index);
  for (int part = 0; part < parts; ++part) prepare_key(changer, part);
  InitDirtySnapshot(changer->snapshot);
#if PG_VERSION_NUM >= 180000
  changer->scan =
      index_beginscan(changer->relation, changer->index, &changer->snapshot, NULL, parts, 0);
#else
  changer->scan = index_beginscan(changer->relation, changer->index, &changer->snapshot, parts, 0);
#endif
}

// Waits for any other transaction that is writing the row.
static bool scan_for_key(Changer* changer) {
  for (;;) {
    // The scan keeps what it allocates from one row to the next.
    MemoryContext previous = MemoryContextSwitchTo(changer->executor->es_query_cxt);
    index_rescan(changer->scan, changer->keys, changer->scan->numberOfKeys, NULL, 0);
    const bool found = index_getnext_slot(changer->scan, ForwardScanDirection, changer->stored);
    MemoryContextSwitchTo(previous);
    const SnapshotData* seen = &changer->snapshot;
    const TransactionId writer = TransactionIdIsValid(seen->xmin) ? seen->xmin : seen->xmax;
    if (!found || !TransactionIdIsValid(writer)) return found;
    XactLockTableWait(writer, NULL, NULL, XLTW_None);
  }
}

static bool find_stored(Changer* changer, const Datum* values, const bool* nulls) {
  const int parts = changer->scan->numberOfKeys;
  for (int part = 0; part < parts; ++part) {
    if (nulls[changer->key_columns[part]]) return false;
    changer->keys[part].sk_argument = values[changer->key_columns[part]];
  }
  if (!scan_for_key(changer)) return false;
  // No command may change a row twice.
  HeapTupleHeader header = ExecFetchSlotHeapTuple(changer->stored, false, NULL)->t_data;
  if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header)) &&
      HeapTupleHeaderGetCmin(header) >= GetCurrentCommandId(false)) {
    CommandCounterIncrement();
  }
  return true;
}

static void insert_row(Changer* changer, const Datum* values, const bool* nulls) {
  TupleTableSlot* wanted = ExecStoreAllNullTuple(changer->wanted);
  for (int i = 0; i < changer->width; ++i) {
    require_right(changer, ACL_INSERT, changer->column_numbers[i]);
    wanted->tts_values[changer->column_numbers[i] - 1] = values[i];
    wanted->tts_isnull[changer->column_numbers[i] - 1] = nulls[i];
  }
  ExecSimpleRelationInsert(changer->result, changer->executor, wanted);
}

// A value that is the same stays where it is in TOAST storage. Returns whether any differed.
static bool update_row(Changer* changer, const Datum* values, const bool* nulls, const bool* kept) {
  TupleDesc description = RelationGetDescr(changer->relation);
  TupleTableSlot* wanted = ExecClearTuple(changer->wanted);
  slot_getallattrs(changer->stored);
  memcpy(wanted->tts_values, changer->stored->tts_values, sizeof(Datum) * description->natts);
  memcpy(wanted->tts_isnull, changer->stored->tts_isnull, sizeof(bool) * description->natts);
  bool differs = false;
  for (int i = 0; i < changer->width; ++i) {
    if (kept != NULL && kept[i]) continue;
    const int place = changer->column_numbers[i] - 1;
    Form_pg_attribute column = TupleDescAttr(description, place);
    if (nulls[i] == wanted->tts_isnull[place] &&
        (nulls[i] ||
         datum_image_eq(values[i], wanted->tts_values[place], column->attbyval, column->attlen))) {
      continue;
    }
    require_right(changer, ACL_UPDATE, place + 1);
    wanted->tts_values[place] = values[i];
    wanted->tts_isnull[place] = nulls[i];
    differs = true;
  }
  if (!differs) return false;
  ExecSimpleRelationUpdate(changer->result, changer->executor, NULL, changer->stored,
                           ExecStoreVirtualTuple(wanted));
  return true;
}

static void change_row(Changer* changer, const PgsinkRows* rows, const PgsinkChange* change,
                       PgsinkChanged* changed) {
  const Datum* values = rows->values + (size_t)change->row * rows->width;
  const bool* nulls = rows->nulls + (size_t)change->row * rows->width;
  const bool found = find_stored(changer, values, nulls);
  if (found && change->removes) {
    require_right(changer, ACL_DELETE, 0);
    ExecSimpleRelationDelete(changer->result, changer->executor, NULL, changer->stored);
    ++changed->written;
  } else if (found) {
    changed->written += update_row(changer, values, nulls, change->kept);
  } else if (change->kept != NULL) {
    ++changed->unfound;
  } else if (!change->removes) {
    insert_row(changer, values, nulls);
    ++changed->written;
  }
}

static void change_rows(Oid table, const int* column_numbers, const PgsinkRows* rows,
                        const PgsinkChange* changes, size_t count, PgsinkChanged* changed) {
  PreventCommandIfReadOnly("UPDATE");
  Changer changer = {
      .relation = table_open(table, RowExclusiveLock),
      .executor = CreateExecutorState(),
      .column_numbers = column_numbers,
      .width = rows->width,
      .granted = pg_class_aclmask(table, GetUserId(),
                                  ACL_SELECT | ACL_INSERT | ACL_UPDATE | ACL_DELETE, ACLMASK_ALL)};
  pgsink_require_types(changer.relation, column_numbers, rows);
  EState* executor = changer.executor;
  MemoryContext previous = MemoryContextSwitchTo(executor->es_query_cxt);
  // Reading TOAST takes an active snapshot, and holding one keeps old versions from being pruned.
  PushActiveSnapshot(GetTransactionSnapshot());
  executor->es_snapshot = GetActiveSnapshot();
  changer.result = makeNode(ResultRelInfo);
  InitResultRelInfo(changer.result, changer.relation, 0, NULL, 0);
  ExecOpenIndices(changer.result, false);
  changer.stored = table_slot_create(changer.relation, &executor->es_tupleTable);
  changer.wanted =
      ExecInitExtraTupleSlot(executor, RelationGetDescr(changer.relation), &TTSOpsVirtual);
  open_key(&changer);

  MemoryContextSwitchTo(GetPerTupleMemoryContext(executor));
  for (size_t i = 0; i < count; ++i) {
    CHECK_FOR_INTERRUPTS();
    change_row(&changer, rows, &changes[i], changed);
    ResetPerTupleExprContext(executor);
  }

  MemoryContextSwitchTo(previous);
  ExecResetTupleTable(executor->es_tupleTable, false);
  index_endscan(changer.scan);
  index_close(changer.index, NoLock);
  ExecCloseIndices(changer.result);
  PopActiveSnapshot();
  FreeExecutorState(executor);
  table_close(changer.relation, NoLock);
  CommandCounterIncrement();
}

bool pgsink_host_change(uint32_t relation, const int* column_numbers, const PgsinkRows* rows,
                        const PgsinkChange* changes, size_t count, PgsinkChanged* changed) {
  RETURN_CAUGHT(change_rows(relation, column_numbers, rows, changes, count, changed));
}
