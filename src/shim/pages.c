#include "shim/pages.h"

#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/smgr.h"

#if PG_VERSION_NUM >= 160000
#define RelationSetNewRelfilenode RelationSetNewRelfilenumber
#define rd_node rd_locator
#endif

enum { PAGES_AT_ONCE = 32, DIRECT_IO_ALIGNMENT = 4096 };

void pgsink_open_pages(PageFile* file, Relation relation) {
  RelationSetNewRelfilenode(relation, relation->rd_rel->relpersistence);
  char* memory = palloc((size_t)PAGES_AT_ONCE * BLCKSZ + DIRECT_IO_ALIGNMENT);
  *file = (PageFile){.relation = relation,
                     .pages = (char*)TYPEALIGN(DIRECT_IO_ALIGNMENT, memory),
                     .checkpoint = GetRedoRecPtr()};
}

// The pages may reach the disk before their WAL, as nothing refers to the file until commit.
static void write_pages(PageFile* file, bool replace) {
  CHECK_FOR_INTERRUPTS();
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
  file->first += file->count;
  file->count = 0;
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
  if (GetRedoRecPtr() != file->checkpoint) {
    smgrimmedsync(RelationGetSmgr(file->relation), MAIN_FORKNUM);
  }
}
