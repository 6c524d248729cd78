#include "store/server/shim/tuples.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/toast_internals.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "pgstat.h"
#include "utils/snapmgr.h"

#include "store/server/shim/heap.h"

// The row that is being placed, in the table's order.
typedef struct Row {
  RowPages* pages;
  Datum* values;
  bool* nulls;
  Entries chunks;
} Row;

// What heap_form_tuple and heap_insert would do, but in its place on the page.
static ItemPointerData place_tuple(const RowPages* pages, PageFile* file, Datum* values,
                                   bool* nulls, Size data_size) {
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
  HeapTupleHeaderSetXmin(header, pages->transaction);
  HeapTupleHeaderSetCmin(header, pages->command);
  HeapTupleHeaderSetNatts(header, description->natts);
  header->t_infomask = HEAP_XMAX_INVALID;
  header->t_hoff = header_size;
  ItemPointerSet(&header->t_ctid, pgsink_last_block(file), PageGetMaxOffsetNumber(page));
  heap_fill_tuple(description, values, nulls, (char*)header + header_size, data_size,
                  &header->t_infomask, has_nulls ? header->t_bits : NULL);
  return header->t_ctid;
}

// An id can be in use already only if the OID counter has wrapped around.
static Oid new_value_id(const RowPages* pages) {
  const Oid id = GetNewObjectId();
  if (id > pages->highest_value_id) return id;
  return GetNewOidWithIndex(pages->toast.relation, RelationGetRelid(pages->toast_index), 1);
}

// Returns the pointer that stands for the value in its row.
static Datum move_to_toast(Row* row, Datum datum) {
  RowPages* pages = row->pages;
  struct varlena* value = (struct varlena*)DatumGetPointer(datum);
  const int32 size = (int32)VARSIZE_ANY_EXHDR(value);
  struct varatt_external pointer = {.va_rawsize = (int32)toast_raw_datum_size(datum),
                                    .va_extinfo = size,
                                    .va_valueid = new_value_id(pages),
                                    .va_toastrelid = RelationGetRelid(pages->toast.relation)};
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
        place_tuple(pages, &pages->toast, values, nulls,
                    heap_compute_data_size(RelationGetDescr(pages->toast.relation), values, nulls));
    pgsink_push_entry(&row->chunks, values, place);
  }
  char* external = palloc(TOAST_POINTER_SIZE);
  SET_VARTAG_EXTERNAL(external, VARTAG_ONDISK);
  memcpy(VARDATA_EXTERNAL(external), &pointer, sizeof pointer);
  return PointerGetDatum(external);
}

static Size stored_size(Datum value) { return VARSIZE_ANY(DatumGetPointer(value)); }

// The largest value that could leave the row and is not in `tried`; -1 if there is none.
static int largest_value(const Row* row, const Bitmapset* tried) {
  TupleDesc description = RelationGetDescr(row->pages->heap.relation);
  int largest = -1;
  Size largest_size = MAXALIGN(TOAST_POINTER_SIZE);
  for (int i = 0; i < description->natts; ++i) {
    if (row->nulls[i] || TupleDescAttr(description, i)->attlen != -1 || bms_is_member(i, tried) ||
        stored_size(row->values[i]) <= largest_size) {
      continue;
    }
    largest = i;
    largest_size = stored_size(row->values[i]);
  }
  return largest;
}

// As an INSERT would: compresses the largest values until the row fits, and then moves them out.
// Returns the size of its data.
static Size shrink_row(Row* row) {
  TupleDesc description = RelationGetDescr(row->pages->heap.relation);
  const Size target = RelationGetToastTupleTarget(row->pages->heap.relation, TOAST_TUPLE_TARGET) -
                      MAXALIGN(SizeofHeapTupleHeader + BITMAPLEN(description->natts));
  Bitmapset* compressed = NULL;
  for (;;) {
    const Size size = heap_compute_data_size(description, row->values, row->nulls);
    if (size <= target || row->pages->toast.relation == NULL) return size;
    int column = largest_value(row, compressed);
    const bool compresses = column >= 0;
    if (!compresses) column = largest_value(row, NULL);
    if (column < 0) return size;

    Datum* value = &row->values[column];
    const FormData_pg_attribute* attribute = TupleDescAttr(description, column);
    if (compresses && attribute->attstorage != TYPSTORAGE_EXTERNAL &&
        !VARATT_IS_COMPRESSED(DatumGetPointer(*value))) {
      const Datum smaller = toast_compress_datum(*value, attribute->attcompression);
      if (DatumGetPointer(smaller) != NULL) *value = smaller;
    }
    compressed = bms_add_member(compressed, column);
    if (!compresses || stored_size(*value) > target) *value = move_to_toast(row, *value);
  }
}

Entries pgsink_place_rows(RowPages* pages, const int* column_numbers, const PgsinkRows* rows,
                          ItemPointer places) {
  Relation relation = pages->heap.relation;
  pgsink_require_types(relation, column_numbers, rows);
  pgsink_require_insert_right(relation, column_numbers, rows->width);
  const int width = RelationGetDescr(relation)->natts;
  Row row = {.pages = pages,
             .values = palloc0(sizeof(Datum) * width),
             .nulls = memset(palloc(width), true, width),
             .chunks = {.width = 2}};
  for (size_t n = 0; n < rows->count; ++n) {
    pgsink_spread_row(rows, n, column_numbers, row.values, row.nulls);
    const Size size = shrink_row(&row);
    places[n] = place_tuple(pages, &pages->heap, row.values, row.nulls, size);
  }
  pgstat_count_heap_insert(relation, (PgStat_Counter)rows->count);
  // Autovacuum visits a TOAST table by its own counts.
  if (row.chunks.count > 0) {
    pgstat_count_heap_insert(pages->toast.relation, (PgStat_Counter)row.chunks.count);
  }
  return row.chunks;
}

static Oid highest_value_id(Relation toast, Relation index) {
  SysScanDesc scan = systable_beginscan_ordered(toast, index, SnapshotAny, 0, NULL);
  HeapTuple last = systable_getnext_ordered(scan, BackwardScanDirection);
  bool is_null = false;
  const Oid id = last == NULL
                     ? InvalidOid
                     : DatumGetObjectId(heap_getattr(last, 1, RelationGetDescr(toast), &is_null));
  systable_endscan_ordered(scan);
  return id;
}

void pgsink_open_rows(RowPages* pages, Relation relation, PageMode mode) {
  *pages = (RowPages){0};
  const Oid toast_id = relation->rd_rel->reltoastrelid;
  if (OidIsValid(toast_id)) {
    const LOCKMODE lock = mode == PAGES_REPLACE ? AccessExclusiveLock : RowExclusiveLock;
    Relation toast = table_open(toast_id, lock);
    pages->toast_index = index_open(toast_get_valid_index(toast_id, lock), lock);
    if (mode == PAGES_APPEND) pages->highest_value_id = highest_value_id(toast, pages->toast_index);
    pgsink_open_pages(&pages->toast, toast, mode);
  }
  pgsink_open_pages(&pages->heap, relation, mode);
  pages->transaction = GetCurrentTransactionId();
  pages->command = GetCurrentCommandId(true);
}

void pgsink_flush_rows(RowPages* pages) {
  if (pages->toast.relation != NULL) pgsink_close_pages(&pages->toast, NULL);
  pgsink_close_pages(&pages->heap, NULL);
}

void pgsink_close_rows(RowPages* pages) {
  if (pages->toast.relation != NULL) {
    index_close(pages->toast_index, NoLock);
    table_close(pages->toast.relation, NoLock);
  }
}
