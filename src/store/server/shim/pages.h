// Adds finished pages to a table or index.
#pragma once

#include "store/server/shim/shim.h"

#include "access/htup.h"
#include "access/itup.h"
#include "storage/bufpage.h"
#include "utils/rel.h"

typedef enum PageMode {
  // Into a new, empty file, past the shared buffers. It goes away unless the transaction commits.
  PAGES_REPLACE,
  // To a heap that others may be extending too. A page gets its block number when it is written.
  PAGES_APPEND,
} PageMode;

typedef struct PageFile {
  Relation relation;
  PageMode mode;
  List* blocks;  // the real number of each page that was appended
  char* pages;   // those not yet written; the last one is being filled
  int count;
  BlockNumber first;  // the number of the first of them
  XLogRecPtr checkpoint;
} PageFile;

void pgsink_open_pages(PageFile* file, Relation relation, PageMode mode);
// Adds a page for the caller to initialise. Earlier pages may no longer be changed.
Page pgsink_add_page(PageFile* file);
// Writes the remaining pages. Unless `first_page` is null, it then overwrites block 0.
void pgsink_close_pages(PageFile* file, Page first_page);

// Gives places on appended pages their real block numbers. Call it after pgsink_close_pages().
void pgsink_renumber(const PageFile* file, ItemPointer places, size_t count);

static inline Page pgsink_last_page(const PageFile* file) {
  return file->count > 0 ? file->pages + (size_t)(file->count - 1) * BLCKSZ : NULL;
}

static inline BlockNumber pgsink_last_block(const PageFile* file) {
  return file->first + file->count - 1;
}

// Makes room for an item after the last one, on a page that has the space. On a new page, it is
// zeroed.
static inline void* pgsink_add_item(Page page, Size size) {
  PageHeader header = (PageHeader)page;
  header->pd_lower += sizeof(ItemIdData);
  header->pd_upper -= MAXALIGN(size);
  ItemIdSetNormal(PageGetItemId(page, PageGetMaxOffsetNumber(page)), header->pd_upper, size);
  return page + header->pd_upper;
}
