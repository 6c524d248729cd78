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
      .query(
          target.tables,
          "SELECT table_name, class, cursor_value, rows_total, rows_quarantined, last_change_at"
          " FROM {table} WHERE {instance} = $1 AND server = $2 ORDER BY table_name COLLATE \"C\"")
      .text(target.settings().instance)
      .text(target.server().name())
      .run([&](RowView row) {
        tables.push_back({row.text(0), row.text(1), row.text(2), row.integer(3), row.integer(4), 0,
                          0, row.optional_integer(5)});
      });
  target
      .query(
          target.quarantine,
          "SELECT table_name, repaired, count(*) FROM {table} WHERE {instance} = $1 GROUP BY 1, 2")
      .text(target.settings().instance)
      .run([&](RowView row) {
        const auto table = std::ranges::find(tables, row.bytes(0), &TableStatus::name);
        if (table == tables.end()) return;
        (row.boolean(1) ? table->rows_repaired : table->rows_refused) = row.integer(2);
      });
  return tables;
}

std::string_view state_of(const SourceState& source, bool followed, bool has_follower) {
  if (source.halt == Halt::Stopped) return "stopped";
  if (source.halt == Halt::NeedsReload) return "needs_reload";
  if (followed && !has_follower) return "follower_missing";
  if (!source.last_error.empty()) return "retrying";
  return has_follower ? "following" : "idle";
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
  const auto read = [&] {
    const Target target(server, Intent::Read);
    // A pass that commits between these two reads moves failures from the one to the other.
    std::optional<Failure> failure;
    do {
      failure = shared_status().last_failure(server.oid);
      status.source = read_source_state(target).value_or(SourceState());
    } while (failure != shared_status().last_failure(server.oid));
    if (failure) {
      add_failure(*failure, status.source);
      status.last_error_at = failure->at;
    }
    if (with_tables) status.tables = read_tables(target);
  };
  try {
    store().subtransaction([&] { server.as_owner(read); });
  } catch (const Error& error) {
    if (error.sqlstate == sqlstate::kQueryCanceled) throw;
    status.source.last_error = error.message;
  }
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

}  // namespace pgsink
