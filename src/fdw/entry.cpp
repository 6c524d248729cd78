// The entries of shim/fdw_core.h.
#include <span>

#include "fdw/cursor.h"
#include "fdw/foreign_table.h"
#include "fdw/import.h"
#include "fdw/table_statistics.h"
#include "store/server/boundary.h"

using namespace pgsink;
using namespace pgsink::scan;

struct PgsinkScan {
  std::optional<Cursor> cursor;
};

struct PgsinkStatement {
  std::shared_ptr<StatementScope> scope;
};

bool pgsink_core_table_statistics(const PgsinkForeignTable* table, PgsinkTableStatistics* result,
                                  PgsinkError* error) {
  return enter_core(error, [&] {
    const TableStatistics found = table_statistics(request_for(*table));
    result->rows = found.size.rows;
    result->rows_are_guessed = found.size.is_guess;
    std::copy(found.columns.begin(), found.columns.end(), result->columns);
  });
}

bool pgsink_core_scan_create(const PgsinkScanSetup* setup, PgsinkScan** scan, PgsinkError* error) {
  return enter_core(error, [&] { *scan = new PgsinkScan{std::make_optional<Cursor>(*setup)}; });
}

void pgsink_core_scan_close(PgsinkScan* scan) { scan->cursor.reset(); }

void pgsink_core_scan_destroy(PgsinkScan* scan) { delete scan; }

bool pgsink_core_scan_start(PgsinkScan* scan, const PgsinkConditions* conditions,
                            PgsinkError* error) {
  return enter_core(error, [&] { scan->cursor.value().start(*conditions); });
}

bool pgsink_core_scan_next(PgsinkScan* scan, PgsinkScanRow* row, PgsinkError* error) {
  return enter_core(error, [&] {
    Cursor& cursor = scan->cursor.value();
    const auto next = cursor.next();
    *row = next ? PgsinkScanRow{true, false, next->values, next->nulls, cursor.has_bad_value()}
                : PgsinkScanRow{.overflowed = cursor.overflowed()};
    row->has_refusal = row->has_bad_value && cursor.has_refusal();
  });
}

bool pgsink_core_scan_is_refused(const PgsinkScan* scan, int column) {
  return scan->cursor && scan->cursor->is_refused(static_cast<size_t>(column));
}

bool pgsink_core_scan_report_bad_value(PgsinkScan* scan, PgsinkError* error) {
  return enter_core(error, [&] { scan->cursor.value().report_bad_value(); });
}

bool pgsink_core_scan_uses_subtransactions(const PgsinkScan* scan) {
  return scan->cursor && scan->cursor->uses_subtransactions();
}

bool pgsink_core_statement_keep(const void* snapshot, PgsinkStatement** statement,
                                PgsinkError* error) {
  return enter_core(error, [&] { *statement = new PgsinkStatement{StatementScope::of(snapshot)}; });
}

void pgsink_core_statement_release(PgsinkStatement* statement) { delete statement; }

bool pgsink_core_scan_report(PgsinkScan* scan, const PgsinkConditions* conditions,
                             PgsinkScanReport* report, PgsinkError* error) {
  return enter_core(error, [&] { *report = scan->cursor.value().report(*conditions); });
}

bool pgsink_core_import(const PgsinkImport* import, int* count, const char* const** statements,
                        PgsinkError* error) {
  static std::vector<std::string> kept;
  static std::vector<const char*> pointers;
  return enter_core(error, [&] {
    const std::span listed(import->listed, import->listed_count);
    kept = import_statements(sqlite_settings(import->server), {import->remote_schema,
                                                               import_options(import->options),
                                                               import->only_listed,
                                                               {listed.begin(), listed.end()}});
    pointers.clear();
    for (const std::string& statement : kept) pointers.push_back(statement.c_str());
    *count = static_cast<int>(pointers.size());
    *statements = pointers.data();
  });
}
