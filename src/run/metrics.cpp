#include "run/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

namespace pgsink {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string escaped;
  for (const char c : value) {
    if (c == '\\' || c == '"' || c == '\n') escaped += '\\';
    escaped += c == '\n' ? 'n' : c;
  }
  return fmt::format("{}=\"{}\"", name, escaped);
}

std::string seconds(int64_t microseconds) {
  return fmt::format("{:.3f}", static_cast<double>(std::max<int64_t>(microseconds, 0)) / 1e6);
}

bool is_up(const ServerStatus& server) {
  return server.source.passes_total > 0 && server.source.last_error.empty() &&
         (server.state == "idle" || server.state == "following");
}

class Exposition {
 public:
  explicit Exposition(const std::vector<ServerStatus>& servers) : servers_(servers) {}

  // A server whose value is empty gets no sample.
  void per_server(std::string_view name, std::string_view help,
                  const std::function<std::string(const ServerStatus&)>& value) {
    std::string samples;
    for (const ServerStatus& server : servers_) {
      const std::string sample = value(server);
      if (!sample.empty()) samples += fmt::format("{}{{{}}} {}\n", name, labels(server), sample);
    }
    add(name, help, samples);
  }

  // With `always`, a server that has no table yet gets a sample whose table is "".
  void per_table(std::string_view name, std::string_view help,
                 const std::function<std::string(const ServerStatus&, const TableStatus&)>& value,
                 bool always = false) {
    std::string samples;
    for (const ServerStatus& server : servers_) {
      const auto add_sample = [&](const TableStatus& table) {
        samples += fmt::format("{}{{{},{}}} {}\n", name, labels(server), label("table", table.name),
                               value(server, table));
      };
      std::ranges::for_each(server.tables, add_sample);
      if (always && server.tables.empty()) add_sample({});
    }
    add(name, help, samples);
  }

  // The states are few, however many files there are.
  void files_by_state(std::string_view name, std::string_view help) {
    using enum FileState::Health;
    std::string samples;
    for (const ServerStatus& server : servers_) {
      if (server.files.empty()) continue;
      for (const FileState::Health health : {Current, Failing, NeedsReload, Gone}) {
        samples += fmt::format("{}{{{},{}}} {}\n", name, labels(server),
                               label("state", health_name(health)),
                               std::ranges::count(server.files, health, &FileState::health));
      }
    }
    add(name, help, samples);
  }

  std::string text;

 private:
  // Two servers may give one instance name to different schemas.
  std::string labels(const ServerStatus& server) const {
    const bool shared = std::ranges::count(servers_, server.instance, &ServerStatus::instance) > 1;
    return label("instance", server.instance) +
           (shared ? "," + label("server", server.server) : "");
  }

  void add(std::string_view name, std::string_view help, const std::string& samples) {
    if (samples.empty()) return;
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n{3}", name, help,
                        name.ends_with("_total") ? "counter" : "gauge", samples);
  }

  const std::vector<ServerStatus>& servers_;
};

void add_up(Exposition& out) {
  out.per_server("pgsink_up", "1 if a pass has succeeded and nothing has failed since.",
                 [](const auto& server) { return is_up(server) ? "1" : "0"; });
}

}  // namespace

std::string render_metrics(const std::vector<ServerStatus>& servers, Instant now) {
  Exposition out(servers);
  const auto counter = [&](std::string_view name, std::string_view help,
                           int64_t SourceState::*count) {
    out.per_server(name, help,
                   [&](const auto& server) { return std::to_string(server.source.*count); });
  };
  const auto table_counter = [&](std::string_view name, std::string_view help,
                                 int64_t TableStatus::*count) {
    out.per_table(name, help,
                  [&](const auto&, const auto& table) { return std::to_string(table.*count); });
  };
  add_up(out);
  out.per_server(
      "pgsink_uptime_seconds", "Time since the follower started; 0 without one.",
      [&](const auto& server) { return seconds(now - server.following_since.value_or(now)); });
  counter("pgsink_passes_total", "Passes that succeeded.", &SourceState::passes_total);
  counter("pgsink_pass_errors_total", "Passes that failed.", &SourceState::pass_errors_total);
  counter("pgsink_rows_written_total", "Target rows inserted, updated or deleted.",
          &SourceState::rows_written_total);
  counter("pgsink_rows_quarantined_total", "Rows refused.", &SourceState::rows_quarantined_total);
  out.per_server("pgsink_last_pass_duration_seconds", "How long the last successful pass took.",
                 [](const auto& server) { return seconds(server.source.last_pass_microseconds); });
  out.per_server("pgsink_seconds_since_last_pass",
                 "Time since the last successful pass; -1 before one.", [&](const auto& server) {
                   return server.source.last_pass_at ? seconds(now - *server.source.last_pass_at)
                                                     : "-1";
                 });
  out.per_server("pgsink_retained_wal_bytes", "WAL that the slot retains on a PostgreSQL source.",
                 [](const auto& server) {
                   const std::optional<int64_t>& bytes = server.source.retained_wal_bytes;
                   return bytes ? std::to_string(*bytes) : "";
                 });
  out.files_by_state("pgsink_files", "Files of a server with many, in each state.");
  table_counter("pgsink_table_rows_written_total",
                "Rows of the table inserted, updated or deleted.", &TableStatus::rows_written);
  table_counter("pgsink_table_rows_quarantined_total", "Rows of the table refused.",
                &TableStatus::rows_quarantined);
  out.per_table(
      "pgsink_table_lag_seconds", "Time since the table was last known to be current.",
      [&](const auto& server, const auto&) {
        return server.current_at ? seconds(now - *server.current_at) : "+Inf";
      },
      true);
  return out.text;
}

std::string render_unreachable(const std::string& instance) {
  const std::vector<ServerStatus> servers = {{.instance = instance}};
  Exposition out(servers);
  add_up(out);
  return out.text;
}

}  // namespace pgsink
