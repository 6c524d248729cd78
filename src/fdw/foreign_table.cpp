#include "fdw/foreign_table.h"

#include <fmt/core.h>

#include <span>

#include "sink/column_type.h"
#include "source/sqlite/file_set/file_pattern.h"
#include "store/server/boundary.h"
#include "values/ascii.h"

namespace pgsink::scan {
namespace {

std::string_view option(const PgsinkOptions& options, std::string_view name, const char* fallback) {
  for (const PgsinkOption& item : std::span(options.items, options.count)) {
    if (item.name == name) return item.value;
  }
  return fallback;
}

TimeFormat time_format_of(const PgsinkOptions& options) {
  if (const auto unit = time_unit_named(option(options, "time_format", ""))) {
    return {*unit, TimeFormat::Basis::Stated};
  }
  const auto unit = time_unit_named(option(options, "inferred_time_format", ""));
  return unit ? TimeFormat{*unit, TimeFormat::Basis::Inferred} : TimeFormat();
}

}  // namespace

Settings sqlite_settings(const PgsinkServer& server) {
  Settings settings = read_settings(server.name, import_options(server.options));
  if (settings.kind == Kind::Postgres) {
    throw Error(
        sqlstate::kFeatureNotSupported,
        fmt::format(R"(server "{}" is of kind postgres, which has no foreign tables)", server.name),
        "Query another PostgreSQL in place with postgres_fdw, or copy it with pgsink_sync().");
  }
  return settings;
}

ScanRequest request_for(const PgsinkForeignTable& table) {
  ScanRequest request{table.name, std::string(option(table.options, "table", table.name)),
                      settings_of_instance(sqlite_settings(table.server),
                                           std::string(option(table.options, "instance", "")))};
  request.refused_is_null = ascii::is_one_of(option(table.options, "on_error", "error"), {"null"});
  for (const PgsinkForeignColumn& column : std::span(table.columns, table.column_count)) {
    request.columns.push_back({column.name,
                               std::string(option(column.options, "column_name", column.name)),
                               ColumnType(column.type).form(), time_format_of(column.options)});
  }
  request.returned = request.columns.size();
  return request;
}

}  // namespace pgsink::scan
