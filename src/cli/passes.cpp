#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/job.h"
#include "cli/migrate.h"
#include "cli/output.h"
#include "cli/progress_bar.h"

namespace pgsink::cli {
namespace {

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
  follow(connection, job, arguments);
}

}  // namespace pgsink::cli
