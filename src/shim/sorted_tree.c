// The page layout is that of src/backend/access/nbtree/README; the tests check it with amcheck.
#include "shim/pages.h"

#include "access/nbtree.h"

// As CREATE INDEX leaves it. It also makes room for the high key.
enum { SPARE_BYTES = BLCKSZ / 10 };

struct SortedTree {
  PageFile file;
  BTScanInsert order;
  MemoryContext memory;
  int64 last_rank;
  uint32 level;
  List* downlinks;  // to each page of this level, with the lowest key that it may hold
};

static void add_item(Page page, IndexTuple item, OffsetNumber place) {
  if (PageAddItem(page, (Item)item, IndexTupleSize(item), place, false, false) ==
      InvalidOffsetNumber) {
    elog(ERROR, "could not add an entry to an index page");
  }
}

// Lower than any key.
static IndexTupleData keyless(BlockNumber child) {
  IndexTupleData pivot = {.t_info = sizeof(IndexTupleData)};
  BTreeTupleSetNAtts(&pivot, 0, false);
  BTreeTupleSetDownLink(&pivot, child);
  return pivot;
}

// `separator` closes the page before; it is null for the first of a level.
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
  // While the old file is still there: this reads its metapage.
  tree->order = _bt_mkscankey(index, NULL);
  tree->order->allequalimage = _bt_allequalimage(index, false);
  pgsink_open_pages(&tree->file, index);
  _bt_initmetapage(pgsink_add_page(&tree->file), P_NONE, 0, tree->order->allequalimage);
  return tree;
}

void pgsink_add_entry(SortedTree* tree, Datum* values, ItemPointer row, int64 rank) {
  Relation index = tree->file.relation;
  bool nulls[INDEX_MAX_KEYS] = {false};
  IndexTuple entry = index_form_tuple(RelationGetDescr(index), values, nulls);
  entry->t_tid = *row;
  if ((tree->downlinks != NIL && rank <= tree->last_rank) ||
      IndexTupleSize(entry) > PGSINK_LARGEST_SORTED_ENTRY) {
    ereport(ERROR,
            (errcode(ERRCODE_DATA_CORRUPTED),
             errmsg("the keys for index \"%s\" did not arrive in order",
                    RelationGetRelationName(index)),
             errhint("Check the source with PRAGMA integrity_check, and run the pass again.")));
  }
  tree->last_rank = rank;

  Page page = tree->downlinks == NIL ? start_page(tree, NULL) : pgsink_last_page(&tree->file);
  if (!has_room(page, entry)) {
    IndexTuple last =
        (IndexTuple)PageGetItem(page, PageGetItemId(page, PageGetMaxOffsetNumber(page)));
    page = start_page(tree, _bt_truncate(index, last, entry, tree->order));
  }
  add_item(page, entry, InvalidOffsetNumber);
  pfree(entry);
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
