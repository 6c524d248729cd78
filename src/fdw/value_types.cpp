#include "fdw/value_types.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <map>

#include "sink/layout.h"
#include "source/sqlite/reflect.h"
#include "source/sqlite/table_values.h"

namespace pgsink::scan {
namespace {

using Basis = TimeFormat::Basis;
using Clock = std::chrono::steady_clock;

// An import cannot widen a column later, so it looks at more rows than a pass does.
constexpr int64_t kImportedRows = 8192;
constexpr int64_t kScannedRows = 64;
constexpr auto kTypesKeptFor = std::chrono::seconds(10);

// A view may be slow to run, so the values of its columns are read where they are stored.
struct StoredColumn {
  const SourceTable* table = nullptr;
  std::string name;
};

StoredColumn stored_column(const SourceSchema& schema, std::string_view table_name,
                           std::string_view column_name) {
  const SourceTable* table = schema.find(table_name);
  const SourceColumn* column = table == nullptr ? nullptr : table->find(column_name);
  if (column == nullptr || !table->unreadable.empty()) return {};
  if (table->form != SourceTable::Form::View) return {table, column->name};
  if (column->origin_table.empty() || same_name(column->origin_table, table_name)) return {};
  return stored_column(schema, column->origin_table, column->origin_column);
}

bool lacks_time_format(const ScanColumn& column) {
  return is_time(column.type) && column.time_format.basis == Basis::Default;
}

// The result is cached, since taking a sample would be much of a short query's time.
TimeFormat recent_time_format(Snapshot& snapshot, const SourceSchema& schema,
                              const StoredColumn& column) {
  struct Kept {
    TimeFormat format;
    bool has_values = false;
    std::pair<FileStamp, WalPosition> stamps;
    Clock::time_point expires;
  };
  static std::map<std::string, Kept> kept;
  const Clock::time_point now = Clock::now();
  std::erase_if(kept, [now](const auto& entry) { return entry.second.expires < now; });
  const std::string key =
      fmt::format("{1}{0}{2}{0}{3}", '\0', snapshot.path(), column.table->name, column.name);
  const FilePosition& position = snapshot.image().position();
  const std::pair stamps(position.database, position.wal);
  const auto found = kept.find(key);
  if (found != kept.end() && (found->second.has_values || found->second.stamps == stamps)) {
    return found->second.format;
  }
  const TableValues values(snapshot, schema, *column.table, {{column.name, Type::TimestampTz}},
                           kScannedRows);
  snapshot.require_intact();
  const TimeFormat format = values.time_format(column.name);
  kept[key] = {format, values.of(column.name).has_values(), stamps, now + kTypesKeptFor};
  return format;
}

}  // namespace

void fit_import_plan(Snapshot& snapshot, const SourceSchema& schema, ImportPlan& plan) {
  std::map<const SourceTable*, std::map<std::string, Type>> to_read;
  for (const ColumnPlan& column : plan.columns) {
    const Type type = planned_type(column).form();
    const StoredColumn stored = stored_column(schema, plan.source_name, column.source_name);
    if (stored.table != nullptr && (is_time(type) || !column.may_become.empty())) {
      to_read[stored.table].emplace(stored.name, type);
    }
  }
  for (const auto& [table, columns] : to_read) {
    const TableValues values(snapshot, schema, *table, columns, kImportedRows);
    for (ColumnPlan& column : plan.columns) {
      const StoredColumn stored = stored_column(schema, plan.source_name, column.source_name);
      if (stored.table != table || !values.has(stored.name)) continue;
      const TimeFormat format = values.time_format(stored.name);
      if (!column.may_become.empty()) {
        column.type = type_name(values.of(stored.name).fitting_type(column.may_become, format));
      }
      const bool is_free = column.time_format.basis == Basis::Default && !format.is_open();
      if (is_free && is_time(planned_type(column).form())) column.time_format = format;
    }
  }
}

bool lacks_time_formats(const ScanRequest& request) {
  return request.server.kind == Kind::Sqlite &&
         std::ranges::any_of(request.columns, lacks_time_format);
}

void infer_time_formats(Snapshot& snapshot, ScanRequest& request) {
  const auto schema = reflect(snapshot);
  for (ScanColumn& column : request.columns) {
    if (!lacks_time_format(column)) continue;
    const StoredColumn stored = stored_column(*schema, request.source_name, column.source_name);
    const TimeFormat format =
        stored.table == nullptr ? TimeFormat() : recent_time_format(snapshot, *schema, stored);
    column.time_format = {format.unit, Basis::Inferred};
  }
}

}  // namespace pgsink::scan
