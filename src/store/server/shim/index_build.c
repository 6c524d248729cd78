#include "store/server/shim/tree.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "parser/parse_utilcmd.h"
#include "parser/parser.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/varlena.h"

#include "store/server/shim/index_build.h"
#include "store/server/shim/shortcuts.h"

StaticAssertDecl(sizeof(PgsinkPlace) == sizeof(ItemPointerData), "a place is an item pointer");

// PostgreSQL's own build is as fast for a smaller table.
enum { FEWEST_PAGES = 16 };

typedef struct KeyScan {
  Relation relation;
  const int* column_numbers;
  const Oid* types;
  int width;
  PgsinkKeyReceiver receiver;
  void* context;
  BufferAccessStrategy ring;
  TransactionId oldest_running;
} KeyScan;

size_t pgsink_host_sort_bytes(void) { return (size_t)maintenance_work_mem * 1024; }

static HeapTupleData tuple_at(const KeyScan* scan, Page page, BlockNumber block,
                              OffsetNumber item) {
  HeapTupleData tuple = {.t_len = ItemIdGetLength(PageGetItemId(page, item)),
                         .t_tableOid = RelationGetRelid(scan->relation),
                         .t_data = (HeapTupleHeader)PageGetItem(page, PageGetItemId(page, item))};
  ItemPointerSet(&tuple.t_self, block, item);
  return tuple;
}

// Copies the page, and marks the dead rows in the copy. Returns false if the page has a HOT chain,
// since only CREATE INDEX knows how to index one.
static bool copy_page(const KeyScan* scan, BlockNumber block, Page copy) {
  const Buffer buffer =
      ReadBufferExtended(scan->relation, MAIN_FORKNUM, block, RBM_NORMAL, scan->ring);
  LockBuffer(buffer, BUFFER_LOCK_SHARE);
  Page page = BufferGetPage(buffer);
  memcpy(copy, page, BLCKSZ);
  bool has_chain = false;
  const OffsetNumber last = PageGetMaxOffsetNumber(page);
  for (OffsetNumber item = FirstOffsetNumber; item <= last; ++item) {
    if (!ItemIdIsNormal(PageGetItemId(page, item))) continue;
    HeapTupleData tuple = tuple_at(scan, page, block, item);
    has_chain = has_chain || HeapTupleIsHeapOnly(&tuple);
    if (HeapTupleSatisfiesVacuum(&tuple, scan->oldest_running, buffer) == HEAPTUPLE_DEAD) {
      ItemIdSetDead(PageGetItemId(copy, item));
    }
  }
  UnlockReleaseBuffer(buffer);
  return !has_chain;
}

static bool pass_key(const KeyScan* scan, HeapTuple tuple) {
  TupleDesc description = RelationGetDescr(scan->relation);
  Datum values[INDEX_MAX_KEYS];
  bool nulls[INDEX_MAX_KEYS];
  for (int part = 0; part < scan->width; ++part) {
    const int number = scan->column_numbers[part];
    values[part] = heap_getattr(tuple, number, description, &nulls[part]);
    if (nulls[part] || TupleDescAttr(description, number - 1)->attbyval) continue;
    const char* text = DatumGetPointer(values[part]);
    if (VARATT_IS_EXTERNAL(text) || VARATT_IS_COMPRESSED(text)) return false;
  }
  PgsinkPlace place;
  memcpy(&place, &tuple->t_self, sizeof place);
  bool goes_on = false;
  return scan->receiver(scan->context, values, nulls, place, &goes_on) && goes_on;
}

static bool scan_pages(KeyScan* scan) {
  Relation relation = scan->relation;
  if (scan->width > INDEX_MAX_KEYS || RelationGetNumberOfBlocks(relation) < FEWEST_PAGES ||
      !has_privs_of_role(GetUserId(), relation->rd_rel->relowner) ||
      !pgsink_may_build_index(relation)) {
    return false;
  }
  for (int part = 0; part < scan->width; ++part) {
    const FormData_pg_attribute* column =
        TupleDescAttr(RelationGetDescr(relation), scan->column_numbers[part] - 1);
    // A trigger on another table may have altered this one since the core described it.
    if (column->atttypid != scan->types[part]) return false;
    const Oid collation = column->attcollation;
    if (OidIsValid(collation) && !get_collation_isdeterministic(collation)) return false;
  }
  LockRelation(relation, ShareLock);
  scan->ring = GetAccessStrategy(BAS_BULKREAD);
  scan->oldest_running = GetOldestNonRemovableTransactionId(relation);

  const BlockNumber blocks = RelationGetNumberOfBlocks(relation);
  PGAlignedBlock copy;
  Page page = copy.data;
  for (BlockNumber block = 0; block < blocks; ++block) {
    CHECK_FOR_INTERRUPTS();
    if (!copy_page(scan, block, page)) return false;
    const OffsetNumber last = PageGetMaxOffsetNumber(page);
    for (OffsetNumber item = FirstOffsetNumber; item <= last; ++item) {
      if (!ItemIdIsNormal(PageGetItemId(page, item))) continue;
      HeapTupleData tuple = tuple_at(scan, page, block, item);
      if (!pass_key(scan, &tuple)) return false;
    }
  }
  return true;
}

bool pgsink_host_scan_keys(uint32_t relation, const int* column_numbers, const uint32_t* types,
                           int width, PgsinkKeyReceiver receiver, void* context, bool* is_whole) {
  KeyScan scan = {NULL, column_numbers, types, width, receiver, context};
  RETURN_CAUGHT(pgsink_use_scratch(); scan.relation = table_open(relation, AccessShareLock);
                *is_whole = scan_pages(&scan); table_close(scan.relation, NoLock));
}

typedef struct TextOrder {
  const Datum* texts;
  Oid collation;
} TextOrder;

static int compare_texts(const void* a, const void* b, void* context) {
  const TextOrder* order = context;
  char* first = DatumGetPointer(order->texts[*(const uint32*)a]);
  char* second = DatumGetPointer(order->texts[*(const uint32*)b]);
  CHECK_FOR_INTERRUPTS();
  return varstr_cmp(VARDATA_ANY(first), (int)VARSIZE_ANY_EXHDR(first), VARDATA_ANY(second),
                    (int)VARSIZE_ANY_EXHDR(second), order->collation);
}

static void sort_texts(Oid table, int column_number, const Datum* texts, uint32* order,
                       size_t count) {
  TextOrder context = {texts};
  Oid type = InvalidOid;
  int32 typmod = -1;
  get_atttypetypmodcoll(table, (AttrNumber)column_number, &type, &typmod, &context.collation);
  qsort_arg(order, count, sizeof *order, compare_texts, &context);
}

bool pgsink_host_sort_texts(uint32_t relation, int column_number, const uintptr_t* texts,
                            uint32_t* order, size_t count) {
  RETURN_CAUGHT(pgsink_use_scratch(); sort_texts(relation, column_number, texts, order, count));
}

// Does all that CREATE INDEX does, except to fill the index.
static Relation define_index(Oid table, const char* sql) {
  const RawStmt* parsed = linitial(raw_parser(sql, RAW_PARSE_DEFAULT));
  PushActiveSnapshot(GetTransactionSnapshot());
  IndexStmt* statement = transformIndexStmt(table, castNode(IndexStmt, parsed->stmt), sql);
  const ObjectAddress index = DefineIndex(table, statement, InvalidOid, InvalidOid, InvalidOid,
#if PG_VERSION_NUM >= 160000
                                          /*total_parts=*/-1,
#endif
                                          /*is_alter_table=*/false, /*check_rights=*/true,
                                          /*check_not_in_use=*/true, /*skip_build=*/true,
                                          /*quiet=*/true);
  PopActiveSnapshot();
  CommandCounterIncrement();
  return index_open(index.objectId, AccessExclusiveLock);
}

typedef struct IndexBuild {
  MemoryContext memory;
  Relation index;
  SortedTree* tree;
} IndexBuild;

// Null unless it has just these columns. A trigger may have replaced it since the core looked.
static Relation open_key(Oid table, const int* column_numbers, int width) {
  Relation relation = table_open(table, ShareLock);
  list_free(RelationGetIndexList(relation));  // fills in rd_pkindex
  const Oid key = relation->rd_pkindex;
  table_close(relation, NoLock);
  if (!OidIsValid(key)) return NULL;
  Relation index = index_open(key, AccessExclusiveLock);
  bool matches = index->rd_index->indnatts == width && index->rd_index->indnkeyatts == width;
  for (int part = 0; matches && part < width; ++part) {
    matches = index->rd_index->indkey.values[part] == column_numbers[part];
  }
  if (matches) return index;
  index_close(index, NoLock);
  return NULL;
}

static IndexBuild* begin_index(Oid table, const char* sql, const int* column_numbers, int width) {
  pgsink_use_scratch();
  Relation index = sql != NULL ? define_index(table, pgsink_to_server(sql))
                               : open_key(table, column_numbers, width);
  if (index == NULL) return NULL;
  MemoryContext memory =
      AllocSetContextCreate(CurTransactionContext, "pgsink index", ALLOCSET_DEFAULT_SIZES);
  MemoryContextSwitchTo(memory);
  IndexBuild* build = palloc(sizeof(IndexBuild));
  *build = (IndexBuild){memory, index, pgsink_open_tree(index)};
  return build;
}

bool pgsink_host_begin_index(uint32_t relation, const char* sql, const int* column_numbers,
                             int width, void** tree) {
  RETURN_CAUGHT(*tree = begin_index(relation, sql, column_numbers, width));
}

static void add_keys(IndexBuild* build, const PgsinkRows* keys, const uint32* counts,
                     ItemPointer places) {
  for (size_t n = 0; n < keys->count; places += counts[n++]) {
    const size_t first = pgsink_first_cell(keys, n);
    IndexTuple key = index_form_tuple(RelationGetDescr(build->index), (Datum*)keys->values + first,
                                      (bool*)keys->nulls + first);
    pgsink_add_equal_entries(build->tree, key, places, counts[n]);
    pfree(key);
  }
}

bool pgsink_host_add_keys(void* tree, const PgsinkRows* keys, const uint32_t* counts,
                          const PgsinkPlace* places) {
  RETURN_CAUGHT(pgsink_use_scratch(); add_keys(tree, keys, counts, (ItemPointer)places));
}

static void finish_index(IndexBuild* build) {
  pgsink_close_tree(build->tree);
  index_close(build->index, NoLock);
  MemoryContextDelete(build->memory);
  CommandCounterIncrement();
}

bool pgsink_host_finish_index(void* tree) {
  RETURN_CAUGHT(pgsink_use_scratch(); finish_index(tree));
}
