#include "api/call.h"

#include <map>

#include "store/server/boundary.h"

bool pgsink_core_call(const char* function, const PgsinkArgument* arguments, int count,
                      PgsinkResult* result, PgsinkError* error) {
  namespace api = pgsink::api;
  static api::Result kept;
  static std::vector<const char*> cells;
  return pgsink::enter_core(error, [&] {
    static const std::map<std::string_view, api::Function*> kFunctions = {
        {"pgsink_backfill", api::backfill},
        {"pgsink_configure", api::configure},
        {"pgsink_cutover", api::cutover},
        {"pgsink_doctor", api::doctor},
        {"pgsink_file_identity", api::file_identity},
        {"pgsink_files_rows", api::files_rows},
        {"pgsink_follow", api::follow},
        {"pgsink_history_rows", api::history_rows},
        {"pgsink_metrics", api::metrics},
        {"pgsink_migrate", api::migrate},
        {"pgsink_pause", api::pause},
        {"pgsink_progress_rows", api::progress_rows},
        {"pgsink_reload", api::reload},
        {"pgsink_reports", api::reports},
        {"pgsink_run", api::run},
        {"pgsink_status_rows", api::status_rows},
        {"pgsink_stop", api::stop},
        {"pgsink_sync", api::sync},
        {"pgsink_table_status_rows", api::table_status_rows},
        {"pgsink_verify", api::verify},
        {"pgsink_warn_of_dropped", api::warn_of_dropped},
    };
    api::Result fresh;
    kFunctions.at(function)(api::Arguments({arguments, static_cast<size_t>(count)}), fresh);
    kept = std::move(fresh);
    cells.clear();
    for (const api::Cell& cell : kept.cells) cells.push_back(cell ? cell->c_str() : nullptr);
    *result = {cells.size(), kept.width, cells.data()};
  });
}
