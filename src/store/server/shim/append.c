// Adds many rows to a table that is in use, as new pages.
#include "store/server/shim/tuples.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/freespace.h"
#include "storage/predicate.h"

#include "store/server/shim/heap.h"
#include "store/server/shim/load.h"
#include "store/server/shim/shortcuts.h"

// Space that VACUUM has freed is reused only by an ordinary insert.
static bool has_room(Relation relation) {
  return relation != NULL && GetPageWithFreeSpace(relation, BLCKSZ / 2) != InvalidBlockNumber;
}

// REINDEX CONCURRENTLY gives a TOAST table a second index for a while, and we fill only one.
static bool has_one_index(Relation toast) {
  return toast == NULL || list_length(RelationGetIndexList(toast)) == 1;
}

static void index_chunks(const RowPages* pages, const Entries* chunks) {
  bool nulls[] = {false, false};
  for (size_t n = 0; n < chunks->count; ++n) {
    CHECK_FOR_INTERRUPTS();
    index_insert(pages->toast_index, pgsink_entry(chunks, n), nulls, &chunks->places[n],
                 pages->toast.relation, UNIQUE_CHECK_YES, false, NULL);
  }
}

static void index_rows(Relation relation, EState* executor, const int* column_numbers,
                       const PgsinkRows* rows, ItemPointer places) {
  ResultRelInfo* result = makeNode(ResultRelInfo);
  InitResultRelInfo(result, relation, 0, NULL, 0);
  ExecOpenIndices(result, false);
  TupleTableSlot* slot = MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsVirtual);
  for (size_t n = 0; n < rows->count; ++n) {
    ExecStoreAllNullTuple(slot);
    pgsink_spread_row(rows, n, column_numbers, slot->tts_values, slot->tts_isnull);
    slot->tts_tableOid = RelationGetRelid(relation);
    slot->tts_tid = places[n];
    pgsink_index_row(result, slot, executor);
    ResetPerTupleExprContext(executor);
  }
  ExecDropSingleTupleTableSlot(slot);
  ExecCloseIndices(result);
}

static void append_pages(RowPages* pages, EState* executor, const int* column_numbers,
                         const PgsinkRows* rows) {
  Relation relation = pages->heap.relation;
  ItemPointer places = palloc(sizeof(ItemPointerData) * rows->count);
  const Entries chunks = pgsink_place_rows(pages, column_numbers, rows, places);
  pgsink_flush_rows(pages);
  // As in heap_multi_insert, this follows the write, since a scan that began during it has missed
  // the rows.
  CheckForSerializableConflictIn(relation, NULL, InvalidBlockNumber);
  pgsink_renumber(&pages->heap, places, rows->count);
  if (chunks.count > 0) {
    pgsink_renumber(&pages->toast, chunks.places, chunks.count);
    index_chunks(pages, &chunks);
  }
  index_rows(relation, executor, column_numbers, rows, places);
}

static bool append_rows(Oid table, const int* column_numbers, const PgsinkRows* rows) {
  PreventCommandIfReadOnly("INSERT");
  Relation relation = table_open(table, RowExclusiveLock);
  EState* executor = CreateExecutorState();
  MemoryContext previous = MemoryContextSwitchTo(executor->es_query_cxt);
  bool appends = pgsink_may_build_pages(relation) && !has_room(relation);
  if (appends) {
    RowPages pages;
    pgsink_open_rows(&pages, relation, PAGES_APPEND);
    appends = !has_room(pages.toast.relation) && has_one_index(pages.toast.relation);
    if (appends) append_pages(&pages, executor, column_numbers, rows);
    pgsink_close_rows(&pages);
  }
  MemoryContextSwitchTo(previous);
  FreeExecutorState(executor);
  table_close(relation, NoLock);
  CommandCounterIncrement();
  return appends;
}

bool pgsink_host_append(uint32_t relation, const int* column_numbers, const PgsinkRows* rows,
                        bool* appended) {
  RETURN_CAUGHT(*appended = append_rows(relation, column_numbers, rows));
}
