// Loads an empty table by building its pages: heap, TOAST and, for keys in order, the indexes.
#include "store/server/shim/tuples.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "utils/memutils.h"

#include "store/server/shim/heap.h"
#include "store/server/shim/load.h"
#include "store/server/shim/shortcuts.h"

typedef struct Load {
  MemoryContext memory;
  MemoryContext batch_memory;
  RowPages pages;
  SortedTree* toast_tree;
  Relation key_index;  // null unless the keys ascend
  SortedTree* key_tree;
} Load;

static Load* begin_load(Oid table, bool keys_ascend) {
  Relation relation = table_open(table, AccessExclusiveLock);
  if (!pgsink_may_build_pages(relation)) {
    table_close(relation, NoLock);
    return NULL;
  }
  MemoryContext memory =
      AllocSetContextCreate(CurTransactionContext, "pgsink load", ALLOCSET_DEFAULT_SIZES);
  MemoryContextSwitchTo(memory);
  Load* load = palloc0(sizeof(Load));
  load->memory = memory;
  load->batch_memory = AllocSetContextCreate(memory, "pgsink batch", ALLOCSET_DEFAULT_SIZES);
  if (keys_ascend) {
    load->key_index = pgsink_open_key(relation, AccessExclusiveLock);
    load->key_tree = pgsink_open_tree(load->key_index);
  }
  pgsink_open_rows(&load->pages, relation, PAGES_REPLACE);
  if (load->pages.toast_index != NULL) load->toast_tree = pgsink_open_tree(load->pages.toast_index);
  return load;
}

bool pgsink_host_begin_load(uint32_t relation, bool keys_ascend, void** load) {
  RETURN_CAUGHT(pgsink_use_scratch(); *load = begin_load(relation, keys_ascend));
}

static void add_in_order(SortedTree* tree, const Entries* entries) {
  if (pgsink_add_entries(tree, entries)) return;
  ereport(ERROR,
          (errcode(ERRCODE_DATA_CORRUPTED), errmsg("the keys of a load did not arrive in order"),
           errhint("Check the source with PRAGMA integrity_check, and run the pass again.")));
}

static void load_rows(Load* load, const int* column_numbers, const PgsinkRows* rows) {
  MemoryContext previous = MemoryContextSwitchTo(load->batch_memory);
  ItemPointer places = palloc(sizeof(ItemPointerData) * rows->count);
  const Entries chunks = pgsink_place_rows(&load->pages, column_numbers, rows, places);
  if (chunks.count > 0) add_in_order(load->toast_tree, &chunks);
  if (load->key_index != NULL) {
    const Entries keys = pgsink_key_entries(load->key_index, column_numbers, rows, places);
    add_in_order(load->key_tree, &keys);
  }
  MemoryContextSwitchTo(previous);
  MemoryContextReset(load->batch_memory);
}

bool pgsink_host_load(void* load, const int* column_numbers, const PgsinkRows* rows) {
  RETURN_CAUGHT(load_rows(load, column_numbers, rows));
}

static void finish_load(Load* load) {
  if (load->key_index != NULL) {
    pgsink_close_tree(load->key_tree);
    index_close(load->key_index, NoLock);
  }
  if (load->toast_tree != NULL) pgsink_close_tree(load->toast_tree);
  pgsink_flush_rows(&load->pages);
  pgsink_close_rows(&load->pages);
  table_close(load->pages.heap.relation, NoLock);
  MemoryContextDelete(load->memory);
  CommandCounterIncrement();
}

bool pgsink_host_finish_load(void* load) { RETURN_CAUGHT(finish_load(load)); }
