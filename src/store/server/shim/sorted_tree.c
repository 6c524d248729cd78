// The page layout is that of src/backend/access/nbtree/README; the tests check it with amcheck.
#include "store/server/shim/pages.h"

#include "access/nbtree.h"

#include "store/server/shim/tree.h"

// CREATE INDEX leaves as much of a leaf free. The high key is later put into this space.
enum { SPARE_BYTES = BLCKSZ / 10 };

struct SortedTree {
  PageFile file;
  BTScanInsert order;
  MemoryContext memory;

  uint32 level;
  List* downlinks;  // to each page of this level, with the lowest key that it may hold
};

static void add_item(Page page, IndexTuple item, OffsetNumber place) {
  if (PageAddItem(page, (Item)item, IndexTupleSize(item), place, false, false) ==
      InvalidOffsetNumber) {
    elog(ERROR, "could not add an entry to an index page");
  }
}

// Returns a pivot without a key, which is lower than any key.
static IndexTupleData keyless(BlockNumber child) {
  IndexTupleData pivot = {.t_info = sizeof(IndexTupleData)};
  BTreeTupleSetNAtts(&pivot, 0, false);
  BTreeTupleSetDownLink(&pivot, child);
  return pivot;
}

// `separator` becomes the high key of the previous page. It is null for the first page of a level.
static Page start_page(SortedTree* tree, IndexTuple separator) {
  const BlockNumber left = pgsink_last_block(&tree->file);
  if (separator != NULL) {
    Page full = pgsink_last_page(&tree->file);
    add_item(full, separator, P_HIKEY);
    BTPageGetOpaque(full)->btpo_next = left + 1;
  }
  Page page = pgsink_add_page(&tree->file);
  _bt_pageinit(page, BLCKSZ);
  *BTPageGetOpaque(page) = (BTPageOpaqueData){.btpo_prev = separator != NULL ? left : P_NONE,
                                              .btpo_level = tree->level,
                                              .btpo_flags = tree->level == 0 ? BTP_LEAF : 0};

  MemoryContext previous = MemoryContextSwitchTo(tree->memory);
  IndexTupleData lowest = keyless(P_NONE);
  IndexTuple downlink = CopyIndexTuple(separator != NULL ? separator : &lowest);
  BTreeTupleSetDownLink(downlink, left + 1);
  tree->downlinks = lappend(tree->downlinks, downlink);
  MemoryContextSwitchTo(previous);
  return page;
}

static bool has_room(Page page, IndexTuple item) {
  return PageGetFreeSpace(page) >= IndexTupleSize(item) + SPARE_BYTES;
}

SortedTree* pgsink_open_tree(Relation index) {
  SortedTree* tree = palloc0(sizeof(SortedTree));
  tree->memory = CurrentMemoryContext;
  tree->order = _bt_mkscankey(index, NULL);
  tree->order->allequalimage = _bt_allequalimage(index, false);
  pgsink_open_pages(&tree->file, index, PAGES_REPLACE);
  _bt_initmetapage(pgsink_add_page(&tree->file), P_NONE, 0, tree->order->allequalimage);
  return tree;
}

static IndexTuple last_entry(const SortedTree* tree) {
  Page page = pgsink_last_page(&tree->file);
  return (IndexTuple)PageGetItem(page, PageGetItemId(page, PageGetMaxOffsetNumber(page)));
}

static bool follows_last_entry(const SortedTree* tree, const Datum* values) {
  if (tree->downlinks == NIL) return true;
  Datum last[INDEX_MAX_KEYS];
  bool nulls[INDEX_MAX_KEYS];
  index_deform_tuple(last_entry(tree), RelationGetDescr(tree->file.relation), last, nulls);
  return pgsink_key_precedes(tree->file.relation, last, values);
}

static void add_entry(SortedTree* tree, IndexTuple entry) {
  const Size size = IndexTupleSize(entry);
  if (size > LARGEST_ENTRY) elog(ERROR, "a key of %zu bytes is too long for a load", size);
  Page page = tree->downlinks == NIL ? start_page(tree, NULL) : pgsink_last_page(&tree->file);
  if (!has_room(page, entry)) {
    page =
        start_page(tree, _bt_truncate(tree->file.relation, last_entry(tree), entry, tree->order));
  }
  memcpy(pgsink_add_item(page, size), entry, size);
}

bool pgsink_add_entries(SortedTree* tree, const Entries* entries) {
  Relation index = tree->file.relation;
  if (entries->count == 0) return true;
  if (!follows_last_entry(tree, entries->values) || !pgsink_entries_ascend(index, entries)) {
    return false;
  }
  IndexTuple entry = NULL;
  for (size_t n = 0; n < entries->count; ++n) {
    entry = pgsink_form_next_entry(index, entries, n, entry);
    add_entry(tree, entry);
  }
  return true;
}

// Equal keys share a posting list where the index's types allow deduplication.
void pgsink_add_equal_entries(SortedTree* tree, IndexTuple key, ItemPointer places, size_t count) {
  if (count == 1) {
    key->t_tid = *places;
    add_entry(tree, key);
    return;
  }
  const int room = (int)MAXALIGN_DOWN(LARGEST_ENTRY) - (int)IndexTupleSize(key);
  const size_t most = tree->order->allequalimage ? Max(room / (int)sizeof *places, 1) : 1;
  for (size_t first = 0; first < count; first += most) {
    IndexTuple entry = _bt_form_posting(key, places + first, (int)Min(count - first, most));
    add_entry(tree, entry);
    pfree(entry);
  }
}

static void build_level_above(SortedTree* tree) {
  List* children = tree->downlinks;
  tree->downlinks = NIL;
  ++tree->level;
  for (int i = 0; i < list_length(children); ++i) {
    IndexTuple child = list_nth(children, i);
    if (i > 0 && has_room(pgsink_last_page(&tree->file), child)) {
      add_item(pgsink_last_page(&tree->file), child, InvalidOffsetNumber);
    } else {
      // The first entry of an inner page has no key: its parent's entry bounds it.
      IndexTupleData first = keyless(BTreeTupleGetDownLink(child));
      add_item(start_page(tree, i > 0 ? child : NULL), &first, InvalidOffsetNumber);
    }
  }
}

void pgsink_close_tree(SortedTree* tree) {
  if (tree->downlinks == NIL) {
    pgsink_close_pages(&tree->file, NULL);
    return;
  }
  while (list_length(tree->downlinks) > 1) build_level_above(tree);
  BTPageGetOpaque(pgsink_last_page(&tree->file))->btpo_flags |= BTP_ROOT;
  PGAlignedBlock meta;
  _bt_initmetapage(meta.data, pgsink_last_block(&tree->file), tree->level,
                   tree->order->allequalimage);
  pgsink_close_pages(&tree->file, meta.data);
}
