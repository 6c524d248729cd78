#include <fmt/core.h>

#include <algorithm>

#include "api/call.h"
#include "run/metrics.h"
#include "sink/shared_status.h"

namespace pgsink::api {
namespace {

Cell time(std::optional<Instant> instant) { return instant ? format_rfc3339(*instant) : Cell(); }

Cell duration(int64_t microseconds) {
  return fmt::format("{}.{:06} seconds", microseconds / 1'000'000, microseconds % 1'000'000);
}

}  // namespace

void status_rows(const Arguments& /*arguments*/, Result& result) {
  for (const Server& server : visible_servers()) {
    const ServerStatus status = read_status(server, false);
    const SourceState& source = status.source;
    const Cell lag = status.current_at
                         ? duration(std::max<int64_t>(current_instant() - *status.current_at, 0))
                         : Cell();
    result.add({status.server, std::string(status.state), number(status.pid),
                time(source.last_pass_at), lag, unless_empty(source.last_error),
                number(source.passes_total), number(source.pass_errors_total),
                number(source.rows_written_total), number(source.rows_quarantined_total),
                number(source.last_pass_rows), duration(source.last_pass_microseconds),
                number(source.retained_wal_bytes), time(status.last_error_at)});
  }
}

void history_rows(const Arguments& /*arguments*/, Result& result) {
  for (const Server& server : visible_servers()) {
    for (const HistoryEntry& entry : recent_passes(server)) {
      result.add({server.name(), entry.instance, time(entry.started_at),
                  duration(entry.microseconds), number(entry.passes), number(entry.rows_changed),
                  unless_empty(entry.error)});
    }
  }
}

void files_rows(const Arguments& /*arguments*/, Result& result) {
  for (const Server& server : visible_servers()) {
    for (const FileState& file : read_files(server)) {
      result.add({server.name(), file.instance, file.path, std::string(health_name(file.health)),
                  time(file.last_pass_at), unless_empty(file.last_error)});
    }
  }
}

void table_status_rows(const Arguments& /*arguments*/, Result& result) {
  for (const Server& server : visible_servers()) {
    for (const TableStatus& table : read_status(server, true).tables) {
      result.add({server.name(), table.name, table.table_class, unless_empty(table.cursor_value),
                  number(table.rows_written), number(table.rows_refused),
                  number(table.rows_repaired), time(table.last_change_at)});
    }
  }
}

void progress_rows(const Arguments& /*arguments*/, Result& result) {
  const std::vector<Server> servers = visible_servers();
  for (const Progress& load : shared_status().progress()) {
    const auto server = std::ranges::find(servers, load.server, &Server::oid);
    if (server == servers.end()) continue;
    result.add({server->name(), load.table, number(load.rows_done), number(load.rows_estimated),
                number(load.pid)});
  }
}

void metrics(const Arguments& arguments, Result& result) {
  const std::optional<std::string> wanted = arguments.text(0);
  std::vector<ServerStatus> statuses;
  for (const Server& server : visible_servers()) {
    if (!wanted || server.name() == *wanted) statuses.push_back(read_status(server, true));
  }
  // This throws the error that says whether the server is missing or not the caller's.
  if (wanted && statuses.empty()) servers_to_run(wanted);
  result.add({render_metrics(statuses, current_instant())});
}

}  // namespace pgsink::api
