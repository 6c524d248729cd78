#include "fdw/table_statistics.h"

#include <fmt/core.h>

#include <chrono>
#include <map>

#include "base/quote.h"
#include "fdw/source.h"
#include "source/sqlite/statement.h"

namespace pgsink::scan {
namespace {

using Clock = std::chrono::steady_clock;

// Opening the file is most of a short query's time, and planning would open it a second time.
constexpr auto kKeptFor = std::chrono::seconds(10);
constexpr int64_t kNotableGrowth = 8;  // one part in so many

constexpr int kSampledEntries = 300;
constexpr int kFewestDistinctValues = 3;

struct CachedStatistics {
  TableStatistics statistics;
  Clock::time_point expires;
  int64_t file_bytes = 0;
};

std::string key_for(const ScanRequest& request) {
  std::string key = fmt::format("{}{}{}{}", request.server.database, '\0', request.source_name,
                                request.refused_is_null);
  for (const ScanColumn& column : request.columns) {
    key.append(1, '\0').append(column.source_name).append(type_name(column.type));
  }
  return key;
}

// Estimates it from the first entries of the index. Zero if they have too few distinct values.
double rows_per_value(Table& table, const Index& index) {
  const auto& [name, collation] = index.columns.front();
  Statement sample(
      table.snapshot(),
      fmt::format("SELECT count(*), count(DISTINCT c) FROM (SELECT {0} COLLATE {1} AS c FROM {2} "
                  "INDEXED BY {3} WHERE c IS NOT NULL ORDER BY 1 LIMIT {4})",
                  quote_name(name), collation, table.sql_name(), quote_name(index.name),
                  kSampledEntries));
  sample.step();
  const auto values = static_cast<double>(sample.column(1).integer);
  return values < kFewestDistinctValues ? 0
                                        : static_cast<double>(sample.column(0).integer) / values;
}

// False unless both ends are integers.
bool read_bounds(Table& table, const ScanColumn& column, const Index* index,
                 PgsinkColumnStatistics& found) {
  const std::string key = quote_name(column.source_name) +
                          (index ? " COLLATE " + index->columns.front().collation : "");
  const auto ends = table.integer_ends(key);
  if (ends) std::tie(found.least, found.greatest) = *ends;
  return ends.has_value();
}

PgsinkColumnStatistics column_statistics(Table& table, const ScanColumn& column) {
  PgsinkColumnStatistics found{table.lookup(column)};
  if (found.lookup == SCAN_LOOKUP_NONE) return found;
  // A UUID or a real has too many stored forms, and a search for one time reads days of the index.
  found.probes_ranges = column.type != Type::Uuid && column.type != Type::Float4;
  found.probes_values = found.probes_ranges && !is_time(column.type);
  const Index* index =
      table.is_rowid(column.source_name) ? nullptr : table.index_on(column.source_name);
  const bool is_known = column.type == Type::Int8
                            ? read_bounds(table, column, index, found)
                            : is_string(column.type) && found.lookup == SCAN_LOOKUP_INDEX;
  if (!is_known) return found;
  found.rows_per_value = found.lookup == SCAN_LOOKUP_INDEX ? rows_per_value(table, *index) : 1;
  return found;
}

TableStatistics read_statistics(const ScanRequest& request) {
  return Source(request.server.database).read([&](Snapshot& snapshot) {
    Table table(snapshot, request);
    TableStatistics found{table.estimate_rows()};
    for (const ScanColumn& column : request.columns) {
      found.columns.push_back(column_statistics(table, column));
    }
    return found;
  });
}

}  // namespace

TableStatistics table_statistics(const ScanRequest& request) {
  static std::map<std::string, CachedStatistics> kept;
  const Clock::time_point now = Clock::now();
  std::erase_if(kept, [now](const auto& entry) { return entry.second.expires < now; });

  const std::string& path = request.server.database;
  const int64_t bytes = FileStamp::of(path).size + FileStamp::of(path + "-wal").size;
  const std::string key = key_for(request);
  const auto found = kept.find(key);
  if (found != kept.end() && std::abs(bytes - found->second.file_bytes) < bytes / kNotableGrowth) {
    return found->second.statistics;
  }
  return kept
      .insert_or_assign(key, CachedStatistics{read_statistics(request), now + kKeptFor, bytes})
      .first->second.statistics;
}

}  // namespace pgsink::scan
