// Runs the core's SQL through SPI.
#include "store/server/shim/shim.h"

#include <limits.h>

#include "access/detoast.h"
#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "nodes/params.h"
#include "tcop/dest.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

typedef struct Receiver {
  DestReceiver base;
  const PgsinkQuery* query;
  MemoryContext row_memory;
  Oid* types;
  Datum* values;

} Receiver;

static bool recodes(const PgsinkQuery* query, Oid type) {
  return type == TEXTOID && !query->server_encoding && GetDatabaseEncoding() != PG_UTF8;
}

static Datum incoming(const PgsinkQuery* query, Oid type, Datum value, bool is_null) {
  if (is_null || !recodes(query, type)) return value;
  return CStringGetTextDatum(pgsink_to_server(TextDatumGetCString(value)));
}

static Datum outgoing(const PgsinkQuery* query, Oid type, Datum varlena) {
  if (recodes(query, type))
    return CStringGetTextDatum(pgsink_to_utf8(TextDatumGetCString(varlena)));
  const char* stored = DatumGetPointer(varlena);
  if (!VARATT_IS_COMPRESSED(stored) && !VARATT_IS_EXTERNAL(stored)) return varlena;
  return PointerGetDatum(PG_DETOAST_DATUM_PACKED(varlena));
}

static bool receive_row(TupleTableSlot* slot, DestReceiver* self) {
  Receiver* receiver = (Receiver*)self;
  const PgsinkQuery* query = receiver->query;
  if (query->receiver == NULL) return true;

  TupleDesc description = slot->tts_tupleDescriptor;
  slot_getallattrs(slot);
  MemoryContextReset(receiver->row_memory);
  MemoryContext previous = MemoryContextSwitchTo(receiver->row_memory);
  for (int i = 0; i < description->natts; ++i) {
    Datum value = slot->tts_isnull[i] ? 0 : slot->tts_values[i];
    if (value != 0 && TupleDescAttr(description, i)->attlen == -1) {
      value = outgoing(query, receiver->types[i], value);
    }
    receiver->values[i] = value;
  }
  MemoryContextSwitchTo(previous);
  return query->receiver(query->context, receiver->values, slot->tts_isnull, receiver->types);
}

static void start_receiver(DestReceiver* self, int operation, TupleDesc description) {
  Receiver* receiver = (Receiver*)self;
  receiver->values = palloc(sizeof(Datum) * description->natts);
  receiver->types = palloc(sizeof(Oid) * description->natts);
  for (int i = 0; i < description->natts; ++i)
    receiver->types[i] = TupleDescAttr(description, i)->atttypid;
}

static void stop_receiver(DestReceiver* self) {}

static ParamListInfo make_parameters(const PgsinkQuery* query) {
  const PgsinkRows* given = &query->parameters;
  // The rest is room for add_rows_as_arrays.
  ParamListInfo parameters = makeParamList(given->width + (query->rows ? query->rows->width : 0));
  parameters->numParams = given->width;
  for (int i = 0; i < given->width; ++i) {
    parameters->params[i] = (ParamExternData){
        .value = incoming(query, given->types[i], given->values[i], given->nulls[i]),
        .isnull = given->nulls[i],
        .pflags = PARAM_FLAG_CONST,
        .ptype = given->types[i],
    };
  }
  return parameters;
}

static Tuplestorestate* register_rows(const PgsinkQuery* query) {
  const PgsinkRows* rows = query->rows;
  TupleDesc description = CreateTemplateTupleDesc(rows->width);
  for (int i = 0; i < rows->width; ++i) {
    TupleDescInitEntry(description, (AttrNumber)(i + 1), psprintf("c%d", i), rows->types[i], -1, 0);
  }
  // A batch is bounded already, so it never spills.
  Tuplestorestate* store = tuplestore_begin_heap(false, false, INT_MAX);
  Datum* values = palloc(sizeof(Datum) * rows->width);
  for (size_t n = 0; n < rows->count; ++n) {
    const size_t start = pgsink_first_cell(rows, n);
    for (int i = 0; i < rows->width; ++i) {
      values[i] = incoming(query, rows->types[i], rows->values[start + i], rows->nulls[start + i]);
    }
    tuplestore_putvalues(store, description, values, (bool*)rows->nulls + start);
  }
  EphemeralNamedRelation relation = palloc0(sizeof(EphemeralNamedRelationData));
  relation->md.name = "pgsink_rows";
  relation->md.tupdesc = description;
  relation->md.enrtype = ENR_NAMED_TUPLESTORE;
  relation->md.enrtuples = 1;  // the plan is kept, and serves batches of any size
  relation->reldata = store;
  SPI_register_relation(relation);
  return store;
}

static ParamExternData column_array(const PgsinkQuery* query, int column, bool as_text) {
  const PgsinkRows* rows = query->rows;
  const Oid type = rows->types[column];
  const Oid element = as_text ? TEXTOID : type;
  Oid output = InvalidOid;
  bool is_varlena = false;
  getTypeOutputInfo(type, &output, &is_varlena);
  ArrayBuildState* array = initArrayResult(element, CurrentMemoryContext, false);
  for (size_t n = 0; n < rows->count; ++n) {
    const size_t cell = pgsink_first_cell(rows, n) + column;
    Datum value = incoming(query, type, rows->values[cell], rows->nulls[cell]);
    if (as_text && !rows->nulls[cell])
      value = CStringGetTextDatum(OidOutputFunctionCall(output, value));
    accumArrayResult(array, value, rows->nulls[cell], element, CurrentMemoryContext);
  }
  return (ParamExternData){.value = makeArrayResult(array, CurrentMemoryContext),
                           .pflags = PARAM_FLAG_CONST,
                           .ptype = get_array_type(element)};
}

// Citus cannot send a tuplestore to another node, but can send parameters. Returns the new SQL.
static const char* add_rows_as_arrays(const PgsinkQuery* query, ParamListInfo parameters) {
  StringInfo sql = makeStringInfo();
  appendStringInfoString(sql, "WITH pgsink_rows AS NOT MATERIALIZED (SELECT ");
  for (int i = 0; i < query->rows->width; ++i) {
    const Oid type = query->rows->types[i];
    // There are no arrays of arrays.
    const bool as_text = !OidIsValid(get_array_type(type));
    parameters->params[parameters->numParams++] = column_array(query, i, as_text);
    appendStringInfo(sql, "%sunnest($%d)%s%s AS c%d", i > 0 ? ", " : "", parameters->numParams,
                     as_text ? "::" : "", as_text ? format_type_with_typemod(type, -1) : "", i);
  }
  appendStringInfo(sql, ") %s", pgsink_to_server(query->sql));
  return sql->data;
}

static int run_once(const PgsinkQuery* query, const SPIExecuteOptions* options) {
  return SPI_execute_extended(query->rows != NULL ? add_rows_as_arrays(query, options->params)
                                                  : pgsink_to_server(query->sql),
                              options);
}

static SPIPlanPtr kept_plan(const PgsinkQuery* query) {
  if (*query->plan == NULL) {
    SPIPlanPtr plan = SPI_prepare_cursor(pgsink_to_server(query->sql), query->parameters.width,
                                         (Oid*)query->parameters.types, CURSOR_OPT_GENERIC_PLAN);
    SPI_keepplan(plan);
    *query->plan = plan;
  }
  return *query->plan;
}

static uint64 run_query(const PgsinkQuery* query) {
  SPI_connect();
  Tuplestorestate* store = query->rows != NULL && query->plan != NULL ? register_rows(query) : NULL;
  Receiver receiver = {
      .base = {receive_row, start_receiver, stop_receiver, stop_receiver, DestTuplestore},
      .query = query,
      .row_memory =
          AllocSetContextCreate(CurrentMemoryContext, "pgsink row", ALLOCSET_DEFAULT_SIZES),
  };
  const SPIExecuteOptions options = {.params = make_parameters(query), .dest = &receiver.base};
  const int result = query->plan != NULL ? SPI_execute_plan_extended(kept_plan(query), &options)
                                         : run_once(query, &options);
  if (result < 0)
    elog(ERROR, "could not run \"%s\": %s", query->sql, SPI_result_code_string(result));
  const uint64 processed = SPI_processed;
  if (store != NULL) tuplestore_end(store);
  SPI_finish();
  return processed;
}

bool pgsink_host_query(const PgsinkQuery* query, uint64_t* processed) {
  RETURN_CAUGHT(*processed = run_query(query));
}

bool pgsink_host_free_plan(void* plan) { RETURN_CAUGHT(SPI_freeplan(plan)); }
