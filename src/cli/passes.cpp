#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <thread>

#include "cli/commands.h"
#include "cli/job.h"
#include "cli/metrics_server.h"
#include "cli/migrate.h"
#include "cli/output.h"
#include "cli/progress_bar.h"
#include "cli/signals.h"

namespace pgsink::cli {
namespace {

using namespace std::chrono_literals;

struct TableCounts {
  int64_t written = 0;
  int64_t refused = 0;
};

using Counts = std::map<std::string, TableCounts>;

Counts read_counts(Connection& connection, const Job& job) {
  Counts counts;
  for (const Row& row : connection.query(
           "SELECT table_name, coalesce(rows_total, 0), coalesce(rows_refused, 0)"
           " FROM pgsink_table_status WHERE server = $1"
           " AND ($2::text IS NULL OR lower(table_name) = ANY (string_to_array(lower($2), ',')))",
           job.server_and_tables())) {
    counts[row.at(0)] = {std::stoll(row.at(1)), std::stoll(row.at(2))};
  }
  return counts;
}

struct PassReport {
  int64_t rows = 0;
  Counts tables;  // what this pass wrote, and what stands refused after it
  std::string elapsed;

  void print_table(const std::string& name) const {
    const auto [written, refused] = tables.at(name);
    fmt::print("{:<30} {:>8} rows{}\n", name, written, quarantined(refused));
  }

  std::string all_quarantined() const {
    int64_t refused = 0;
    for (const auto& table : tables) refused += table.second.refused;
    return quarantined(refused);
  }

  static std::string quarantined(int64_t rows) {
    return rows == 0 ? "" : fmt::format(", {} quarantined", rows);
  }
};

// Commits the server's options, and any DDL, so that a long pass keeps neither locked.
void prepare(Connection& connection, const Job& job, bool may_migrate) {
  begin_with_server(connection, job);
  if (may_migrate) {
    migrate(connection, job, false);
  } else {
    require_migrated(connection, job);
  }
  connection.query("COMMIT");
}

PassReport make_pass(Connection& connection, const Job& job, std::string_view function) {
  Counts before = read_counts(connection, job);
  const Stopwatch stopwatch;
  ProgressBar bar(job);
  const Rows result = connection.work(fmt::format("SELECT {}({})", function, kServerAndTables),
                                      job.server_and_tables(), [&] { bar.update(); });
  PassReport report{std::stoll(result.at(0).at(0)), read_counts(connection, job),
                    stopwatch.elapsed()};
  for (auto& [name, counts] : report.tables) counts.written -= before[name].written;
  return report;
}

void sync_once(Connection& connection, const Job& job, bool verbose) {
  const PassReport report = make_pass(connection, job, "pgsink_sync");
  const auto has_changed = [](const auto& table) { return table.second.written > 0; };
  const std::string changes = report.rows == 0
                                  ? "no changes"
                                  : fmt::format("{} rows across {} table(s)", report.rows,
                                                std::ranges::count_if(report.tables, has_changed));
  log_line(fmt::format("{}{} ({})", changes, report.all_quarantined(), report.elapsed));
  for (const auto& table : report.tables) {
    if (verbose && has_changed(table)) report.print_table(table.first);
  }
}

// The server runs the loop, in this session, so it ends when this process does.
class Follower {
 public:
  Follower(const Job& job, bool verbose) : job_(job), verbose_(verbose) {}

  const Readiness& readiness() const { return readiness_; }

  // Outlasts a restart of the server. Any other end of the loop is for the user to see to.
  [[noreturn]] void run(std::optional<Connection>& connection) {
    for (;;) {
      try {
        if (!connection) connection.emplace(job_.dsn);
        follow(*connection);
      } catch (const Error& error) {
        if (connection && connection->is_open()) throw;
        connection.reset();
        readiness_.failed(error.message);
        log_line(fmt::format("{}{}; trying again in {}s", kFailed, error.message, pause_.count()));
        std::this_thread::sleep_for(pause_);
        pause_ = std::min(2 * pause_, kLongestPause);
      }
    }
  }

 private:
  static constexpr std::string_view kFailed = "pass failed: ";
  static constexpr std::chrono::seconds kLongestPause = 120s;

  void follow(Connection& connection) {
    ProgressBar bar(job_);
    connection.on_notice = [&](const Error& notice, bool is_warning) {
      bar.clear();
      report(notice, is_warning);
    };
    connection.work(fmt::format("CALL pgsink_run({}, verbose => {})", kServerAndTables, verbose_),
                    job_.server_and_tables(), [&] { bar.update(); });
    throw Error(sqlstate::kNotInPrerequisiteState, "the server stopped following",
                "See the view pgsink_status.");
  }

  void report(const Error& notice, bool is_warning) {
    const std::string& text = notice.message;
    const bool is_empty_pass = text.starts_with("no changes");
    if (is_warning && text.starts_with(kFailed)) {
      readiness_.failed(text.substr(kFailed.size()));
    } else if (is_empty_pass || text.find(" across ") != std::string::npos) {
      readiness_.passed();
      pause_ = 1s;
    }
    if (verbose_ || !is_empty_pass) log_line(explain(notice));
  }

  const Job& job_;
  const bool verbose_;
  Readiness readiness_;
  std::chrono::seconds pause_ = 1s;
};

}  // namespace

void run_backfill(const Arguments& arguments) {
  const Job job = load_job(arguments);
  Connection connection(job.dsn);
  prepare(connection, job, arguments.migrate);
  const PassReport report = make_pass(connection, job, "pgsink_backfill");
  for (const auto& table : report.tables) report.print_table(table.first);
  fmt::print("{} rows in {}{}\n", report.rows, report.elapsed, report.all_quarantined());
}

void run_sync(const Arguments& arguments) {
  const Job job = load_job(arguments);
  std::optional<Connection> connection(std::in_place, job.dsn);
  prepare(*connection, job, false);
  if (arguments.once) return sync_once(*connection, job, arguments.verbose);

  Follower follower(job, arguments.verbose);
  std::optional<MetricsServer> metrics;
  expect_interrupt();
  if (!arguments.metrics.empty()) metrics.emplace(arguments.metrics, job, follower.readiness());
  log_line(fmt::format("following {}", job.database));
  try {
    follower.run(connection);
  } catch (const Interrupted&) {
    log_line("stopped");
  }
}

}  // namespace pgsink::cli
