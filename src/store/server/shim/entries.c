#include "store/server/shim/tree.h"

#include "access/genam.h"
#include "access/nbtree.h"

#include "store/server/shim/heap.h"

void pgsink_push_entry(Entries* entries, const Datum* values, ItemPointerData place) {
  if (entries->count == entries->capacity) {
    const bool is_first = entries->capacity == 0;
    entries->capacity = is_first ? 64 : entries->capacity * 2;
    const Size values_size = sizeof(Datum) * entries->width * entries->capacity;
    const Size places_size = sizeof(ItemPointerData) * entries->capacity;
    entries->values = is_first ? palloc(values_size) : repalloc(entries->values, values_size);
    entries->places = is_first ? palloc(places_size) : repalloc(entries->places, places_size);
  }
  memcpy(pgsink_entry(entries, entries->count), values, sizeof(Datum) * entries->width);
  entries->places[entries->count++] = place;
}

Entries pgsink_key_entries(Relation index, const int* column_numbers, const PgsinkRows* rows,
                           ItemPointer places) {
  const int width = IndexRelationGetNumberOfAttributes(index);
  const Entries entries = {width, rows->count, rows->count,
                           palloc(sizeof(Datum) * width * rows->count), places};
  for (int part = 0; part < width; ++part) {
    const int column =
        pgsink_given_column(column_numbers, rows->width, index->rd_index->indkey.values[part]);
    for (size_t n = 0; n < rows->count; ++n) {
      const size_t cell = pgsink_first_cell(rows, n) + column;
      if (rows->nulls[cell])
        elog(ERROR, "a key for \"%s\" is NULL", RelationGetRelationName(index));
      pgsink_entry(&entries, n)[part] = rows->values[cell];
    }
  }
  return entries;
}

static IndexTuple form_entry(Relation index, const Entries* entries, size_t n) {
  bool nulls[INDEX_MAX_KEYS] = {false};
  IndexTuple entry = index_form_tuple(RelationGetDescr(index), pgsink_entry(entries, n), nulls);
  entry->t_tid = entries->places[n];
  return entry;
}

static bool differs_only_in_id(Relation index, const Entries* entries, size_t n) {
  const int last = entries->width - 1;
  const FormData_pg_attribute* id = TupleDescAttr(RelationGetDescr(index), last);
  return id->attbyval && id->attlen == sizeof(Datum) &&
         memcmp(pgsink_entry(entries, n - 1), pgsink_entry(entries, n), sizeof(Datum) * last) == 0;
}

IndexTuple pgsink_form_next_entry(Relation index, const Entries* entries, size_t n,
                                  IndexTuple previous) {
  if (previous == NULL) return form_entry(index, entries, n);
  if (!differs_only_in_id(index, entries, n)) {
    pfree(previous);
    return form_entry(index, entries, n);
  }
  // An 8-byte value at the end has no padding after it.
  memcpy((char*)previous + IndexTupleSize(previous) - sizeof(Datum),
         pgsink_entry(entries, n + 1) - 1, sizeof(Datum));
  previous->t_tid = entries->places[n];
  return previous;
}

bool pgsink_key_precedes(Relation index, const Datum* a, const Datum* b) {
  for (int part = 0; part < IndexRelationGetNumberOfKeyAttributes(index); ++part) {
    if (a[part] == b[part]) continue;
    FmgrInfo* compare = index_getprocinfo(index, (AttrNumber)(part + 1), BTORDER_PROC);
    const int32 order =
        DatumGetInt32(FunctionCall2Coll(compare, index->rd_indcollation[part], a[part], b[part]));
    if (order != 0) return order < 0;
  }
  return false;
}

bool pgsink_entries_ascend(Relation index, const Entries* entries) {
  for (size_t n = 1; n < entries->count; ++n) {
    if (!pgsink_key_precedes(index, pgsink_entry(entries, n - 1), pgsink_entry(entries, n)))
      return false;
  }
  return true;
}
