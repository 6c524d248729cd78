#include "sink/history.h"

#include <algorithm>

#include "values/text.h"

namespace pgsink {
namespace {

constexpr int64_t kMinute = 60'000'000;
// A day of a follower's minutes, or of a job that runs each minute.
constexpr int64_t kSuccessesKept = 1440;
constexpr int64_t kFailuresKept = 500;

}  // namespace

std::string status_line(const Error& error) {
  std::string line = error.message;
  const auto add = [&](const std::string& more) {
    if (!more.empty()) line += (line.ends_with('.') ? " " : ". ") + more;
  };
  // pg_monitor can read this line, and a detail may quote a row. So only errors about a connection,
  // a login or an object's state keep their detail.
  for (const std::string_view harmless : {"08", "28", "55"}) {
    if (error.sqlstate.starts_with(harmless)) add(error.detail);
  }
  add(error.hint);
  // It must be stored whatever the database's encoding.
  if (!store().session().utf8) {
    std::ranges::replace_if(
        line, [](char c) { return (c & 0x80) != 0; }, '?');
  }
  return repair_text(line);
}

void add_to_history(const Target& target, const HistoryEntry& entry) {
  target
      .query(target.history,
             "WITH added AS (INSERT INTO {table} (server, {instance}, failed, number, started_at,"
             " duration, passes, rows_changed, error) SELECT $1, $2, $3, coalesce(max(number), 0)"
             " + 1, $4, $5 * interval '1 microsecond', $6, $7, $8 FROM {table}"
             " WHERE server = $1 AND {instance} = $2 AND failed = $3 RETURNING number)"
             " DELETE FROM {table} WHERE server = $1 AND {instance} = $2 AND failed = $3"
             " AND number = (TABLE added) - $9")
      .text(target.server().name())
      .text(target.settings().instance)
      .boolean(!entry.error.empty())
      .instant(entry.started_at)
      .integer(entry.microseconds)
      .integer(entry.passes)
      .integer(entry.rows_changed)
      .text_or_null(entry.error)
      .integer(entry.error.empty() ? kSuccessesKept : kFailuresKept)
      .send();
}

void add_to_minute(const Target& target, HistoryEntry& minute, const HistoryEntry& pass) {
  if (minute.passes > 0 && minute.started_at / kMinute == pass.started_at / kMinute) {
    minute.microseconds += pass.microseconds;
    minute.passes += pass.passes;
    minute.rows_changed += pass.rows_changed;
    return;
  }
  if (minute.passes > 0) add_to_history(target, minute);
  minute = pass;
}

std::vector<HistoryEntry> read_history(const Target& target) {
  std::vector<HistoryEntry> entries;
  if (!target.history || !target.sources || !target.sources->column("minute_passes"))
    return entries;
  // One statement, so that a minute which is being closed shows exactly once.
  target
      .query(target.history,
             "SELECT started_at, (extract(epoch FROM duration) * 1000000)::bigint, passes,"
             " rows_changed, error, {instance} FROM {table} WHERE server = $1 UNION ALL"
             " SELECT minute_started_at, minute_microseconds, minute_passes, minute_rows, NULL,"
             " {instance} FROM {sources} WHERE server = $1 AND minute_passes > 0")
      .text(target.server().name())
      .run([&](RowView row) {
        entries.push_back({row.integer(0), row.integer(1), row.integer(2), row.integer(3),
                           row.text(4), row.text(5)});
      });
  return entries;
}

std::optional<Instant> read_last_error_at(const Target& target) {
  std::optional<Instant> at;
  if (!target.history) return at;
  target
      .query(target.history,
             target.files
                 ? "SELECT max(started_at + duration) FROM {table} WHERE server = $1 AND failed"
                 : "SELECT started_at + duration FROM {table} WHERE server = $1 AND {instance} = $2"
                   " AND failed ORDER BY number DESC LIMIT 1")
      .text(target.server().name())
      .text(target.settings().instance)
      .run([&](RowView row) { at = row.optional_integer(0); });
  return at;
}

}  // namespace pgsink
