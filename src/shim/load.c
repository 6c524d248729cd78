// Loads an empty table by building its pages: heap, TOAST and, for ascending keys, the indexes.
#include "shim/pages.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/toast_internals.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/memutils.h"

#include "shim/heap.h"

typedef struct Load {
  MemoryContext memory;
  MemoryContext row_memory;
  TransactionId transaction;
  CommandId command;
  int64 rows;
  PageFile heap;
  PageFile toast;  // its relation is null if no value can be large
  Relation toast_index;
  SortedTree* toast_tree;
  Relation key_index;  // null unless the keys ascend
  SortedTree* key_tree;
  int rank_column;
  Datum* values;  // one row, in the table's order
  bool* nulls;
} Load;

// ---- Rows

// What heap_form_tuple and heap_insert would do, but in its place on the page.
static ItemPointerData place_tuple(const Load* load, PageFile* file, Datum* values, bool* nulls,
                                   Size data_size) {
  TupleDesc description = RelationGetDescr(file->relation);
  const bool has_nulls = memchr(nulls, true, description->natts) != NULL;
  const Size header_size =
      MAXALIGN(SizeofHeapTupleHeader + (has_nulls ? BITMAPLEN(description->natts) : 0));
  const Size size = header_size + data_size;
  if (size > MaxHeapTupleSize) elog(ERROR, "a row of %zu bytes does not fit a page", size);

  Page page = pgsink_last_page(file);
  const Size spare = RelationGetTargetPageFreeSpace(file->relation, HEAP_DEFAULT_FILLFACTOR);
  if (page == NULL || PageGetHeapFreeSpace(page) < MAXALIGN(size) + spare) {
    page = pgsink_add_page(file);
    PageInit(page, BLCKSZ, 0);
  }
  HeapTupleHeader header = pgsink_add_item(page, size);
  HeapTupleHeaderSetXmin(header, load->transaction);
  HeapTupleHeaderSetCmin(header, load->command);
  HeapTupleHeaderSetNatts(header, description->natts);
  header->t_infomask = HEAP_XMAX_INVALID;
  header->t_hoff = header_size;
  ItemPointerSet(&header->t_ctid, pgsink_last_block(file), PageGetMaxOffsetNumber(page));
  heap_fill_tuple(description, values, nulls, (char*)header + header_size, data_size,
                  &header->t_infomask, has_nulls ? header->t_bits : NULL);
  return header->t_ctid;
}

// Returns the pointer that stands for the value in its row.
static Datum move_to_toast(Load* load, Datum datum) {
  struct varlena* value = (struct varlena*)DatumGetPointer(datum);
  const int32 size = (int32)VARSIZE_ANY_EXHDR(value);
  struct varatt_external pointer = {.va_rawsize = (int32)toast_raw_datum_size(datum),
                                    .va_extinfo = size,
                                    .va_valueid = GetNewObjectId(),
                                    .va_toastrelid = RelationGetRelid(load->toast.relation)};
  if (VARATT_IS_COMPRESSED(value)) {
    VARATT_EXTERNAL_SET_SIZE_AND_COMPRESS_METHOD(pointer, size,
                                                 VARDATA_COMPRESSED_GET_COMPRESS_METHOD(value));
  }
  PGAlignedBlock chunk;
  for (int32 done = 0, number = 0; done < size; done += TOAST_MAX_CHUNK_SIZE, ++number) {
    const int32 chunk_size = Min(size - done, (int32)TOAST_MAX_CHUNK_SIZE);
    SET_VARSIZE(chunk.data, VARHDRSZ + chunk_size);
    memcpy(VARDATA(chunk.data), VARDATA_ANY(value) + done, chunk_size);
    Datum values[] = {ObjectIdGetDatum(pointer.va_valueid), Int32GetDatum(number),
                      PointerGetDatum(chunk.data)};
    bool nulls[] = {false, false, false};
    ItemPointerData place =
        place_tuple(load, &load->toast, values, nulls,
                    heap_compute_data_size(RelationGetDescr(load->toast.relation), values, nulls));
    pgsink_add_entry(load->toast_tree, values, &place, (int64)pointer.va_valueid << 24 | number);
  }
  char* external = palloc(TOAST_POINTER_SIZE);
  SET_VARTAG_EXTERNAL(external, VARTAG_ONDISK);
  memcpy(VARDATA_EXTERNAL(external), &pointer, sizeof pointer);
  return PointerGetDatum(external);
}

static Size stored_size(Datum value) { return VARSIZE_ANY(DatumGetPointer(value)); }

// The largest value that could leave the row and is not in `tried`; -1 if there is none.
static int largest_value(const Load* load, const Bitmapset* tried) {
  TupleDesc description = RelationGetDescr(load->heap.relation);
  int largest = -1;
  Size largest_size = MAXALIGN(TOAST_POINTER_SIZE);
  for (int i = 0; i < description->natts; ++i) {
    if (load->nulls[i] || TupleDescAttr(description, i)->attlen != -1 || bms_is_member(i, tried) ||
        stored_size(load->values[i]) <= largest_size) {
      continue;
    }
    largest = i;
    largest_size = stored_size(load->values[i]);
  }
  return largest;
}

// As an INSERT would: compresses the largest values until the row fits, and then moves them out.
// Returns the size of its data.
static Size shrink_row(Load* load) {
  TupleDesc description = RelationGetDescr(load->heap.relation);
  const Size target = RelationGetToastTupleTarget(load->heap.relation, TOAST_TUPLE_TARGET) -
                      MAXALIGN(SizeofHeapTupleHeader + BITMAPLEN(description->natts));
  Bitmapset* compressed = NULL;
  for (;;) {
    const Size size = heap_compute_data_size(description, load->values, load->nulls);
    if (size <= target || load->toast.relation == NULL) return size;
    int column = largest_value(load, compressed);
    const bool compresses = column >= 0;
    if (!compresses) column = largest_value(load, NULL);
    if (column < 0) return size;

    Datum* value = &load->values[column];
    const FormData_pg_attribute* attribute = TupleDescAttr(description, column);
    if (compresses && attribute->attstorage != TYPSTORAGE_EXTERNAL &&
        !VARATT_IS_COMPRESSED(DatumGetPointer(*value))) {
      const Datum smaller = toast_compress_datum(*value, attribute->attcompression);
      if (DatumGetPointer(smaller) != NULL) *value = smaller;
    }
    compressed = bms_add_member(compressed, column);
    if (!compresses || stored_size(*value) > target) *value = move_to_toast(load, *value);
  }
}

static int64 rank_of(const Load* load) {
  const Datum key = load->values[load->rank_column];
  const int16 length =
      TupleDescAttr(RelationGetDescr(load->heap.relation), load->rank_column)->attlen;
  if (length == sizeof(int16)) return DatumGetInt16(key);
  return length == sizeof(int32) ? DatumGetInt32(key) : DatumGetInt64(key);
}

static void load_row(Load* load) {
  Datum key[INDEX_MAX_KEYS];
  for (int i = 0; load->key_index != NULL && i < load->key_index->rd_index->indnatts; ++i) {
    key[i] = load->values[load->key_index->rd_index->indkey.values[i] - 1];
  }
  const Size size = shrink_row(load);
  ItemPointerData place = place_tuple(load, &load->heap, load->values, load->nulls, size);
  if (load->key_index != NULL) pgsink_add_entry(load->key_tree, key, &place, rank_of(load));
}

static void load_rows(Load* load, const int* column_numbers, const PgsinkRows* rows) {
  pgsink_require_types(load->heap.relation, column_numbers, rows);
  pgsink_require_insert_right(load->heap.relation, column_numbers, rows->width);
  MemoryContextSwitchTo(load->row_memory);
  for (size_t n = 0; n < rows->count; ++n) {
    pgsink_spread_row(rows, n, column_numbers, load->values, load->nulls);
    load_row(load);
    MemoryContextReset(load->row_memory);
  }
  load->rows += (int64)rows->count;
}

bool pgsink_host_load(void* load, const int* column_numbers, const PgsinkRows* rows) {
  RETURN_CAUGHT(load_rows(load, column_numbers, rows));
}

// ---- Beginning and end

// A page cannot be taken back, so no row may fail; and logical decoding sees rows, not pages.
static bool takes_any_row(Relation relation) {
  TupleDesc description = RelationGetDescr(relation);
  if (RelationIsLogicallyLogged(relation) || !RelationIsPermanent(relation) ||
      (description->constr != NULL && description->constr->num_check > 0)) {
    return false;
  }
  const Bitmapset* key = RelationGetIndexAttrBitmap(relation, INDEX_ATTR_BITMAP_PRIMARY_KEY);
  Size largest_row = MAXALIGN(SizeofHeapTupleHeader + BITMAPLEN(description->natts));
  for (int i = 0; i < description->natts; ++i) {
    const FormData_pg_attribute* attribute = TupleDescAttr(description, i);
    const bool is_key = bms_is_member(attribute->attnum - FirstLowInvalidHeapAttributeNumber, key);
    if (attribute->attnotnull && !is_key) return false;
    if (attribute->attlen < 0 && attribute->attstorage == TYPSTORAGE_PLAIN) return false;
    largest_row += MAXALIGN(attribute->attlen > 0 ? (Size)attribute->attlen : TOAST_POINTER_SIZE);
  }
  return largest_row <= MaxHeapTupleSize;
}

static void open_toast(Load* load, Oid toast) {
  Relation relation = table_open(toast, AccessExclusiveLock);
  load->toast_index =
      index_open(toast_get_valid_index(toast, AccessExclusiveLock), AccessExclusiveLock);
  load->toast_tree = pgsink_open_tree(load->toast_index);
  pgsink_open_pages(&load->toast, relation);
}

static Load* begin_load(Oid table, int ascending_column) {
  Relation relation = table_open(table, AccessExclusiveLock);
  if (!takes_any_row(relation)) {
    table_close(relation, NoLock);
    return NULL;
  }
  CheckTableForSerializableConflictIn(relation);
  MemoryContext memory =
      AllocSetContextCreate(CurTransactionContext, "pgsink load", ALLOCSET_DEFAULT_SIZES);
  MemoryContextSwitchTo(memory);
  const int width = RelationGetDescr(relation)->natts;
  Load* load = palloc0(sizeof(Load));
  load->memory = memory;
  load->row_memory = AllocSetContextCreate(memory, "pgsink row", (Size)64 * 1024, (Size)64 * 1024,
                                           ALLOCSET_DEFAULT_MAXSIZE);
  load->values = palloc0(sizeof(Datum) * width);
  load->nulls = memset(palloc(width), true, width);
  if (ascending_column > 0) {
    load->rank_column = ascending_column - 1;
    load->key_index = index_open(relation->rd_pkindex, AccessExclusiveLock);
    load->key_tree = pgsink_open_tree(load->key_index);
  }
  if (OidIsValid(relation->rd_rel->reltoastrelid))
    open_toast(load, relation->rd_rel->reltoastrelid);
  pgsink_open_pages(&load->heap, relation);
  load->transaction = GetCurrentTransactionId();
  load->command = GetCurrentCommandId(true);
  return load;
}

bool pgsink_host_begin_load(uint32_t relation, int ascending_column, void** load) {
  RETURN_CAUGHT(pgsink_use_scratch(); *load = begin_load(relation, ascending_column));
}

static void finish_load(Load* load) {
  if (load->key_index != NULL) {
    pgsink_close_tree(load->key_tree);
    index_close(load->key_index, NoLock);
  }
  if (load->toast.relation != NULL) {
    pgsink_close_tree(load->toast_tree);
    index_close(load->toast_index, NoLock);
    pgsink_close_pages(&load->toast, NULL);
    table_close(load->toast.relation, NoLock);
  }
  pgsink_close_pages(&load->heap, NULL);
  pgstat_count_heap_insert(load->heap.relation, load->rows);
  table_close(load->heap.relation, NoLock);
  MemoryContextDelete(load->memory);
  CommandCounterIncrement();
}

bool pgsink_host_finish_load(void* load) { RETURN_CAUGHT(finish_load(load)); }
