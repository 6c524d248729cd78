// Fills a new file of a table or index page by page, bypassing the shared buffers.
#pragma once

#include "shim/shim.h"

#include "access/htup.h"
#include "access/itup.h"
#include "storage/bufpage.h"
#include "utils/rel.h"

typedef struct PageFile {
  Relation relation;
  char* pages;  // those not yet written; the last one is being filled
  int count;
  BlockNumber first;  // the number of the first of them
  XLogRecPtr checkpoint;
} PageFile;

// Gives the relation a new, empty file, which goes away if the transaction does not commit.
void pgsink_open_pages(PageFile* file, Relation relation);
// Adds a page for the caller to initialise. Earlier pages may no longer be changed.
Page pgsink_add_page(PageFile* file);
// After this, `page` may replace the first one, once.
void pgsink_close_pages(PageFile* file, Page first_page);

static inline Page pgsink_last_page(const PageFile* file) {
  return file->count > 0 ? file->pages + (size_t)(file->count - 1) * BLCKSZ : NULL;
}

static inline BlockNumber pgsink_last_block(const PageFile* file) {
  return file->first + file->count - 1;
}

// Makes room for an item after the last one, on a page that has the space and was never changed
// otherwise, so that the room is zeroed.
static inline void* pgsink_add_item(Page page, Size size) {
  PageHeader header = (PageHeader)page;
  header->pd_lower += sizeof(ItemIdData);
  header->pd_upper -= MAXALIGN(size);
  ItemIdSetNormal(PageGetItemId(page, PageGetMaxOffsetNumber(page)), header->pd_upper, size);
  return page + header->pd_upper;
}

// A unique B-tree, built from the bottom up out of entries that arrive in order.
typedef struct SortedTree SortedTree;

enum { PGSINK_LARGEST_SORTED_ENTRY = BLCKSZ / 12 };

SortedTree* pgsink_open_tree(Relation index);
// `rank` must rise as the index's order does, which is checked.
void pgsink_add_entry(SortedTree* tree, Datum* values, ItemPointer row, int64 rank);
void pgsink_close_tree(SortedTree* tree);
