#include "source/sqlite/table_values.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "base/quote.h"
#include "source/sqlite/statement.h"

namespace pgsink {
namespace {

using Basis = TimeFormat::Basis;

constexpr int64_t kSteps = 8;
constexpr int64_t kRowsPerPage = 4;
constexpr int64_t kFewestPages = 16;

// A table that only one framework makes, and the unit in which that writes times as numbers.
constexpr std::pair<std::string_view, TimeUnit> kWriters[] = {
    {"Z_METADATA", TimeUnit::Apple},
    {"_prisma_migrations", TimeUnit::UnixMillis},
    {"knex_migrations", TimeUnit::UnixMillis},
    {"flyway_schema_history", TimeUnit::UnixMillis},
    {"DATABASECHANGELOG", TimeUnit::UnixMillis},
    {"room_master_table", TimeUnit::UnixMillis}};

int64_t pages_read(Snapshot& snapshot) {
  int count = 0;
  int highest = 0;
  sqlite3_db_status(snapshot.handle(), SQLITE_DBSTATUS_CACHE_MISS, &count, &highest, 0);
  return count;
}

}  // namespace

TableValues::TableValues(Snapshot& snapshot, const SourceSchema& schema, const SourceTable& table,
                         const std::map<std::string, Type>& columns, int64_t first_rows) {
  for (const auto& [marker, unit] : kWriters) {
    if (!writers_unit_ && schema.find(marker) != nullptr) writers_unit_ = unit;
  }
  is_core_data_ = writers_unit_ == TimeUnit::Apple && table.find("Z_PK") != nullptr;
  for (const auto& [name, type] : columns) columns_.emplace(name, type);
  if (columns.empty()) return;
  const std::string select =
      fmt::format("SELECT {} FROM main.{} NOT INDEXED",
                  join(columns, ", ", [](const auto& column) { return quote_name(column.first); }),
                  quote_name(table.name));
  Statement first(snapshot, select);
  is_complete_ = read(snapshot, first, first_rows);
  if (!is_complete_ && table.form == SourceTable::Form::Table && !table.rowid_name.empty()) {
    read_further(snapshot, select, table, first_rows / kSteps);
  }
}

// Returns whether it reached the end of the query.
bool TableValues::read(Snapshot& snapshot, Statement& query, int64_t rows) {
  const int64_t last_page = pages_read(snapshot) + kFewestPages + rows / kRowsPerPage;
  for (int64_t row = 0; query.step(); ++row) {
    int index = 0;
    for (auto& [name, values] : columns_) values.add(query.column(index++));
    snapshot.stop_if_asked();
    if (rows != kAllRows && (row >= rows || pages_read(snapshot) > last_page)) return false;
  }
  return true;
}

// Applications change what they write over time, and rowids grow with time.
void TableValues::read_further(Snapshot& snapshot, const std::string& select,
                               const SourceTable& table, int64_t rows) {
  const std::string rowid = quote_name(table.rowid_name);
  Statement ends(
      snapshot,
      fmt::format("SELECT (SELECT min({0}) FROM main.{1}), (SELECT max({0}) FROM main.{1})", rowid,
                  quote_name(table.name)));
  ends.step();
  const int64_t step = ends.column(1).integer / kSteps - ends.column(0).integer / kSteps;
  Statement before(snapshot, fmt::format("{0} WHERE {1} <= ?1 ORDER BY {1} DESC", select, rowid));
  int64_t last = ends.column(1).integer;
  for (int64_t taken = 0; taken < kSteps; ++taken, last -= taken < kSteps ? step : 0) {
    before.reset();
    read(snapshot, before.bind(1, last), rows);
  }
}

std::optional<TimeUnit> TableValues::usual_unit() const {
  if (writers_unit_) return writers_unit_;
  for (const auto& [name, values] : columns_) {
    const TimeFormat format = values.numbers().format({});
    if (is_time(values.type()) && format.basis == Basis::Inferred) return format.unit;
  }
  return std::nullopt;
}

TimeFormat TableValues::time_format(const std::string& column,
                                    std::optional<TimeUnit> likely) const {
  if (is_core_data_) return {TimeUnit::Apple, Basis::Inferred};
  if (!likely) likely = usual_unit();
  const TimeFormat found = of(column).numbers().format(likely);
  // A recent time in one of these units can be nothing else.
  const bool may_presume = found.is_open() && likely && likely <= TimeUnit::Julian;
  return may_presume ? TimeFormat{*likely, Basis::Presumed} : found;
}

bool TableValues::has_doubtful_times() const {
  return std::ranges::any_of(columns_, [this](const auto& column) {
    return is_time(column.second.type()) && time_format(column.first).basis == Basis::Doubtful;
  });
}

Finding doubtful_time_format(const std::string& table, const std::string& column, TimeUnit unit,
                             std::string_view setting) {
  return {Severity::Warning, table,
          fmt::format("column {}: its numbers are read as {}, but could be times in another unit; "
                      "{} can say which",
                      column, unit_name(unit), setting),
          fmt::format("Check a few rows, and state one of: {}.",
                      join(kTimeUnitNames, ", ", [](auto name) { return std::string(name); }))};
}

}  // namespace pgsink
