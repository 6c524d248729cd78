// Tells the planner what the file's keys and indexes say about a column. Left to itself, it takes
// any column to have 200 values, and a join on one to multiply its rows.
#include "fdw/shim/fdw.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/rel.h"
#include "utils/selfuncs.h"
#include "utils/typcache.h"

static get_relation_stats_hook_type next_hook = NULL;

// An even histogram. The planner would trust a single bucket only down to a hundredth of the rows.
static void set_bounds(const PgsinkColumnStatistics* column, Datum* values, bool* nulls) {
  enum { kBuckets = 100 };
  Datum bounds[kBuckets + 1];
  const __int128 span = (__int128)column->greatest - column->least;
  for (int i = 0; i <= kBuckets; ++i) {
    bounds[i] = Int64GetDatum((int64)(column->least + span * i / kBuckets));
  }
  values[Anum_pg_statistic_stakind1 - 1] = Int16GetDatum(STATISTIC_KIND_HISTOGRAM);
  values[Anum_pg_statistic_staop1 - 1] =
      ObjectIdGetDatum(lookup_type_cache(INT8OID, TYPECACHE_LT_OPR)->lt_opr);
  values[Anum_pg_statistic_stavalues1 - 1] = PointerGetDatum(
      construct_array(bounds, kBuckets + 1, INT8OID, sizeof(int64), true, TYPALIGN_DOUBLE));
  nulls[Anum_pg_statistic_stavalues1 - 1] = false;
}

// The row that ANALYZE might have stored.
static HeapTuple make_statistics(const PgsinkColumnStatistics* column, Oid type) {
  Datum values[Natts_pg_statistic] = {0};
  bool nulls[Natts_pg_statistic];
  for (int i = 0; i < Natts_pg_statistic; ++i) nulls[i] = i >= Anum_pg_statistic_stanumbers1 - 1;
  const bool is_rowid = column->lookup == SCAN_LOOKUP_ROWID;
  values[Anum_pg_statistic_stanullfrac - 1] = Float4GetDatum(is_rowid ? 0 : DEFAULT_UNK_SEL);
  values[Anum_pg_statistic_stadistinct - 1] = Float4GetDatum((float4)(-1 / column->rows_per_value));
  if (type == INT8OID) set_bounds(column, values, nulls);
  Relation catalog = table_open(StatisticRelationId, AccessShareLock);
  HeapTuple tuple = heap_form_tuple(RelationGetDescr(catalog), values, nulls);
  table_close(catalog, AccessShareLock);
  return tuple;
}

static const TableInfo* table_info(const RelOptInfo* rel, Oid table) {
  if (rel == NULL || !IS_SIMPLE_REL(rel) || rel->fdwroutine == NULL ||
      rel->fdwroutine->GetForeignRelSize != pgsink_estimate_size) {
    return NULL;
  }
  const TableInfo* info = rel->fdw_private;
  return info != NULL && info->table == table ? info : NULL;
}

static bool supply_statistics(PlannerInfo* root, RangeTblEntry* entry, AttrNumber attribute,
                              VariableStatData* data) {
  if (next_hook != NULL && next_hook(root, entry, attribute, data)) return true;
  const TableInfo* info = table_info(data->rel, entry->relid);
  if (info == NULL || attribute <= 0) return false;
  const PgsinkColumnStatistics* column = &info->columns[attribute];
  data->isunique |= column->lookup >= SCAN_LOOKUP_UNIQUE;
  // Rowids grow past what ANALYZE saw.
  if (column->rows_per_value == 0 || (info->analyzed && column->lookup != SCAN_LOOKUP_ROWID))
    return false;
  data->statsTuple = make_statistics(column, data->atttype);
  data->freefunc = heap_freetuple;
  data->acl_ok = false;
  return true;
}

void pgsink_supply_statistics(void) {
  static bool installed = false;
  if (installed) return;
  next_hook = get_relation_stats_hook;
  get_relation_stats_hook = supply_statistics;
  installed = true;
}
