#include "store/server/shim/pages.h"

#include "access/htup_details.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"

#if PG_VERSION_NUM >= 160000
#define RelationSetNewRelfilenode RelationSetNewRelfilenumber
#define rd_node rd_locator
#endif

enum { PAGES_AT_ONCE = 32, WAL_BETWEEN_WAKES = 2 << 20, DIRECT_IO_ALIGNMENT = 4096 };

void pgsink_open_pages(PageFile* file, Relation relation, PageMode mode) {
  if (mode == PAGES_REPLACE) RelationSetNewRelfilenode(relation, relation->rd_rel->relpersistence);
  char* memory = palloc((size_t)PAGES_AT_ONCE * BLCKSZ + DIRECT_IO_ALIGNMENT);
  *file = (PageFile){.relation = relation,
                     .mode = mode,
                     .pages = (char*)TYPEALIGN(DIRECT_IO_ALIGNMENT, memory),
                     .checkpoint = GetRedoRecPtr()};
}

// The pages may reach the disk before their WAL, as nothing refers to the file until commit.
static void write_to_file(const PageFile* file, bool replace) {
  BlockNumber blocks[PAGES_AT_ONCE];
  Page pages[PAGES_AT_ONCE];
  for (int i = 0; i < file->count; ++i) {
    blocks[i] = file->first + i;
    pages[i] = file->pages + (size_t)i * BLCKSZ;
  }
  if (RelationNeedsWAL(file->relation)) {
    log_newpages(&file->relation->rd_node, MAIN_FORKNUM, file->count, blocks, pages, true);
  }
  for (int i = 0; i < file->count; ++i) {
    PageSetChecksumInplace(pages[i], blocks[i]);
    if (replace) {
      smgrwrite(RelationGetSmgr(file->relation), MAIN_FORKNUM, blocks[i], pages[i], false);
    } else {
      smgrextend(RelationGetSmgr(file->relation), MAIN_FORKNUM, blocks[i], pages[i], false);
    }
  }
}

// The buffer comes back locked, so that nobody else finds the new page empty and uses it.
static Buffer new_buffer(Relation relation) {
#if PG_VERSION_NUM >= 160000
  return ExtendBufferedRel(BMR_REL(relation), MAIN_FORKNUM, NULL, EB_LOCK_FIRST);
#else
  LockRelationForExtension(relation, ExclusiveLock);
  const Buffer buffer = ReadBufferExtended(relation, MAIN_FORKNUM, P_NEW, RBM_ZERO_AND_LOCK, NULL);
  UnlockRelationForExtension(relation, ExclusiveLock);
  return buffer;
#endif
}

static void append_page(PageFile* file, Page page) {
  const Buffer buffer = new_buffer(file->relation);
  const BlockNumber block = BufferGetBlockNumber(buffer);
  const OffsetNumber last = PageGetMaxOffsetNumber(page);
  for (OffsetNumber item = FirstOffsetNumber; item <= last; ++item) {
    HeapTupleHeader header = (HeapTupleHeader)PageGetItem(page, PageGetItemId(page, item));
    ItemPointerSetBlockNumber(&header->t_ctid, block);
  }
  START_CRIT_SECTION();
  memcpy(BufferGetPage(buffer), page, BLCKSZ);
  MarkBufferDirty(buffer);
  if (RelationNeedsWAL(file->relation)) log_newpage_buffer(buffer, true);
  END_CRIT_SECTION();
  UnlockReleaseBuffer(buffer);
  file->blocks = lappend_oid(file->blocks, block);
}

// Otherwise the WAL writer sleeps while this process writes and syncs the WAL a page at a time.
static void wake_wal_writer(void) {
  static XLogRecPtr woken_at = InvalidXLogRecPtr;
  if (XactLastRecEnd < woken_at + WAL_BETWEEN_WAKES) return;
  woken_at = XactLastRecEnd;
  XLogSetAsyncXactLSN(woken_at);
}

static void write_pages(PageFile* file, bool replace) {
  CHECK_FOR_INTERRUPTS();
  if (file->mode == PAGES_REPLACE) {
    write_to_file(file, replace);
  } else {
    for (int i = 0; i < file->count; ++i) append_page(file, file->pages + (size_t)i * BLCKSZ);
  }
  file->first += file->count;
  file->count = 0;
  wake_wal_writer();
}

void pgsink_renumber(const PageFile* file, ItemPointer places, size_t count) {
  for (ItemPointer place = places; place < places + count; ++place) {
    ItemPointerSetBlockNumber(place,
                              list_nth_oid(file->blocks, (int)ItemPointerGetBlockNumber(place)));
  }
}

Page pgsink_add_page(PageFile* file) {
  if (file->count == PAGES_AT_ONCE) write_pages(file, false);
  ++file->count;
  return pgsink_last_page(file);
}

void pgsink_close_pages(PageFile* file, Page first_page) {
  write_pages(file, false);
  if (first_page != NULL) {
    file->first = 0;
    memcpy(pgsink_add_page(file), first_page, BLCKSZ);
    write_pages(file, true);
  }
  // Each write has asked the next checkpoint to sync it. One that began meanwhile may have come
  // between a page's WAL record, which recovery would then skip, and its write.
  if (file->mode == PAGES_REPLACE && GetRedoRecPtr() != file->checkpoint) {
    smgrimmedsync(RelationGetSmgr(file->relation), MAIN_FORKNUM);
  }
}
