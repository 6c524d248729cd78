// The entries of shim/fdw_core.h.
#include <span>

#include "fdw/cursor.h"
#include "fdw/foreign_table.h"
#include "fdw/import.h"
#include "fdw/survey.h"
#include "store/server/boundary.h"

using namespace pgsink;
using namespace pgsink::scan;

struct PgsinkScan {
  std::optional<Cursor> cursor;
};

bool pgsink_core_survey(const PgsinkForeignTable* table, PgsinkSurvey* result, PgsinkError* error) {
  return enter_core(error, [&] {
    const Survey found = survey(request_for(*table));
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
    const auto next = scan->cursor.value().next();
    *row = next ? PgsinkScanRow{true, false, next->values, next->nulls}
                : PgsinkScanRow{.overflowed = scan->cursor->overflowed()};
  });
}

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
