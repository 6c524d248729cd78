#include "run/status.h"

#include <algorithm>

#include "run/failures.h"

namespace pgsink {
namespace {

constexpr Oid kMonitor = 3373;  // the role pg_monitor

std::vector<TableStatus> read_tables(const Target& target) {
  std::vector<TableStatus> tables;
  if (!target.tables || !target.quarantine) return tables;
  target
      .query(target.tables,
             "SELECT table_name, min(class), CASE WHEN NOT $3 THEN min(cursor_value) END,"
             " sum(rows_total)::bigint, sum(rows_quarantined)::bigint, max(last_change_at)"
             " FROM {table} WHERE ({instance} = $1 OR $3) AND server = $2"
             " GROUP BY 1 ORDER BY table_name COLLATE \"C\"")
      .text(target.settings().instance)
      .text(target.server().name())
      .boolean(target.settings().is_file_set())
      .run([&](RowView row) {
        tables.push_back({row.text(0), row.text(1), row.text(2), row.integer(3), row.integer(4), 0,
                          0, row.optional_integer(5)});
      });
  target
      .query(target.quarantine,
             target.files ? "SELECT table_name, repaired, count(*) FROM {table} JOIN {tables}"
                            " USING ({instance}, table_name) WHERE server = $2 GROUP BY 1, 2"
                          : "SELECT table_name, repaired, count(*) FROM {table} WHERE {instance} = "
                            "$1 GROUP BY 1, 2")
      .text(target.settings().instance)
      .text(target.server().name())
      .run([&](RowView row) {
        const auto table = std::ranges::find(tables, row.bytes(0), &TableStatus::name);
        if (table == tables.end()) return;
        (row.boolean(1) ? table->rows_repaired : table->rows_refused) = row.integer(2);
      });
  return tables;
}

std::vector<FileState> read_files(const Target& target) {
  std::vector<FileState> files = read_file_states(target);
  if (files.empty()) return files;
  std::erase_if(files,
                [](const FileState& file) { return file.health >= FileState::Health::Other; });
  std::ranges::sort(files, {}, &FileState::instance);
  const auto looked_at =
      file_set_looked_at(read_source_state(target).value_or(SourceState()).position);
  for (FileState& file : files) {
    if (file.health == FileState::Health::Current)
      file.last_pass_at = std::max(file.last_pass_at, looked_at);
  }
  return files;
}

std::string_view state_of(const SourceState& source, bool followed, bool has_follower) {
  if (source.halt == Halt::Stopped) return "stopped";
  if (source.halt == Halt::NeedsReload) return "needs_reload";
  if (followed && !has_follower) return "follower_missing";
  if (!source.last_error.empty()) return "retrying";
  return has_follower ? "following" : "idle";
}

// Returns the failures that were unstored while `read` ran. A pass that commits meanwhile moves
// them to the target, where `read` may or may not have seen them.
std::vector<Failure> with_unstored_failures(const Server& server, const Body& read) {
  for (;;) {
    std::vector<Failure> failures = shared_status().unstored_failures(server.oid);
    read();
    if (failures == shared_status().unstored_failures(server.oid)) return failures;
  }
}

// Returns why the target could not be read, if so.
std::string read_target(const Server& server, const std::function<void(const Target&)>& read) {
  try {
    store().subtransaction([&] { server.as_owner([&] { read(Target(server, Intent::Read)); }); });
  } catch (const Error& error) {
    if (error.sqlstate == sqlstate::kQueryCanceled) throw;
    return error.message;
  }
  return "";
}

}  // namespace

std::vector<Server> visible_servers() {
  const Oid caller = store().session().user;
  std::vector<Server> servers = all_servers();
  if (!store().has_rights_of(caller, kMonitor)) {
    std::erase_if(servers, [&](const Server& server) {
      return !store().has_rights_of(caller, server.owner);
    });
  }
  return servers;
}

ServerStatus read_status(const Server& server, bool with_tables) {
  ServerStatus status{server.name(), server.settings.instance};
  std::string problem;
  const std::vector<Failure> failures = with_unstored_failures(server, [&] {
    problem = read_target(server, [&](const Target& target) {
      status.source = read_source_state(target).value_or(SourceState());
      status.last_error_at = read_last_error_at(target);
      if (with_tables) status.tables = read_tables(target);
      if (with_tables) status.files = read_files(target);
    });
  });
  for (const Failure& failure : failures) {
    add_failure(failure, status.source);
    status.last_error_at = failure.at;
  }
  if (!problem.empty()) status.source.last_error = problem;
  if (server.is_cut_over()) status.source = {.halt = Halt::Stopped};
  status.current_at = status.source.last_pass_at;

  const bool followed = status.source.is_followed(server);
  const std::optional<FollowerStatus> follower = shared_status().follower_of(server.oid);
  // A worker that has been paused may not have left yet.
  if (follower && (followed || !follower->in_background)) {
    status.pid = follower->pid;
    status.following_since = follower->since;
    if (status.current_at) status.current_at = std::max(*status.current_at, follower->current_at);
  }
  status.state = state_of(status.source, followed, status.pid.has_value());
  return status;
}

std::vector<FileState> read_files(const Server& server) {
  std::vector<FileState> files;
  if (server.settings.is_file_set()) {
    read_target(server, [&](const Target& target) { files = read_files(target); });
  }
  return files;
}

std::vector<HistoryEntry> recent_passes(const Server& server) {
  std::vector<HistoryEntry> entries;
  const std::vector<Failure> failures = with_unstored_failures(server, [&] {
    read_target(server, [&](const Target& target) { entries = read_history(target); });
  });
  for (const Failure& failure : failures) {
    // A pass forgets the failures that it has stored just after its commit.
    if (std::ranges::count(entries, failure.started_at, &HistoryEntry::started_at) > 0) continue;
    entries.emplace_back(history_entry(failure)).instance = server.settings.instance;
  }
  std::ranges::stable_sort(entries, {}, &HistoryEntry::started_at);
  return entries;
}

}  // namespace pgsink
