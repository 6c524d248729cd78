// Puts entries that come in order into a new B-tree, a page at a time.
#pragma once

#include "store/server/shim/shim.h"

#include "access/itup.h"
#include "nodes/execnodes.h"
#include "utils/rel.h"

// This is well below a B-tree's own limit, so that a high key always fits into a page's spare room.
enum { LARGEST_ENTRY = BLCKSZ / 12 };

// None of the values is NULL.
typedef struct Entries {
  int width;
  size_t count;
  size_t capacity;
  Datum* values;
  ItemPointer places;
} Entries;

static inline Datum* pgsink_entry(const Entries* entries, size_t n) {
  return entries->values + n * entries->width;
}

void pgsink_push_entry(Entries* entries, const Datum* values, ItemPointerData place);
// The rows have every column of the index.
Entries pgsink_key_entries(Relation index, const int* column_numbers, const PgsinkRows* rows,
                           ItemPointer places);
// Reuses or frees `previous`, which is null or was formed for n - 1.
IndexTuple pgsink_form_next_entry(Relation index, const Entries* entries, size_t n,
                                  IndexTuple previous);

// Both use the index's own comparison. No column of the index may be descending.
bool pgsink_key_precedes(Relation index, const Datum* a, const Datum* b);
bool pgsink_entries_ascend(Relation index, const Entries* entries);

// A new tree, built from the bottom up.
typedef struct SortedTree SortedTree;

SortedTree* pgsink_open_tree(Relation index);
// Adds nothing and returns false unless the entries ascend and follow those that the tree has.
bool pgsink_add_entries(SortedTree* tree, const Entries* entries);
// Adds one key for each of these places, which ascend. The caller answers for the order of the
// keys.
void pgsink_add_equal_entries(SortedTree* tree, IndexTuple key, ItemPointer places, size_t count);
void pgsink_close_tree(SortedTree* tree);
