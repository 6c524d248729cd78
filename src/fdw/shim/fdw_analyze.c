// ANALYZE: a uniform sample of a foreign table's rows.
#include "fdw/shim/fdw.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/sampling.h"

static PgsinkScan* start_scan(Relation relation, List* attributes) {
  const PgsinkScanSetup setup = {
      .table = pgsink_describe_table(RelationGetRelid(relation), attributes),
      .plan = {.returned = list_length(attributes),
               .order_column = -1,
               .is_large = true,
               .tolerant = true},
      .snapshot = relation,  // shared with no query
  };
  PgsinkScan* scan = pgsink_create_scan(&setup);
  PgsinkError error;
  if (!pgsink_core_scan_start(scan, &(PgsinkConditions){0}, &error)) pgsink_raise(&error);
  return scan;
}

static bool next_row(PgsinkScan* scan, PgsinkScanRow* row) {
  CHECK_FOR_INTERRUPTS();
  PgsinkError error;
  if (!pgsink_core_scan_next(scan, row, &error)) pgsink_raise(&error);
  return row->found;
}

static int acquire_sample(Relation relation, int level, HeapTuple* sample, int size, double* total,
                          double* dead) {
  TupleDesc descriptor = RelationGetDescr(relation);
  List* attributes = pgsink_all_attributes(RelationGetRelid(relation));
  Datum* values = palloc0(sizeof(Datum) * descriptor->natts);
  bool* nulls = memset(palloc(descriptor->natts), true, descriptor->natts);
  MemoryContext scan_context =
      AllocSetContextCreate(CurrentMemoryContext, "pgsink scan", ALLOCSET_SMALL_SIZES);
  MemoryContext previous = MemoryContextSwitchTo(scan_context);
  PgsinkScan* scan = start_scan(relation, attributes);
  MemoryContextSwitchTo(previous);

  ReservoirStateData reservoir;
  reservoir_init_selection_state(&reservoir, size);
  int kept = 0;
  double to_skip = -1;
  PgsinkScanRow row;
  for (*total = *dead = 0; next_row(scan, &row); *total += 1) {
    int place = kept;
    if (kept < size) {
      ++kept;
    } else {
      if (to_skip < 0) to_skip = reservoir_get_next_S(&reservoir, *total, size);
      if (to_skip-- > 0) continue;
      place = (int)(size * sampler_random_fract(&reservoir.randstate));
      heap_freetuple(sample[place]);
    }
    pgsink_place_row(&row, attributes, list_length(attributes), values, nulls);
    sample[place] = heap_form_tuple(descriptor, values, nulls);
  }
  MemoryContextDelete(scan_context);
  ereport(level, errmsg("\"%s\": read %.0f rows, %d of them in the sample",
                        RelationGetRelationName(relation), *total, kept));
  return kept;
}

bool pgsink_analyze(Relation relation, AcquireSampleRowsFunc* acquire, BlockNumber* pages) {
  *acquire = acquire_sample;
  *pages = 1;  // an inheritance parent samples no child that has none
  return true;
}
