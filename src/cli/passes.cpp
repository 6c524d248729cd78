#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/migrate.h"
#include "cli/output.h"
#include "cli/table_counts.h"

namespace pgsink::cli {
namespace {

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

PassReport make_pass(Way& way, const Job& job, Depth depth) {
  Counts before = read_counts(way, job);
  const Stopwatch stopwatch;
  const int64_t rows = way.pass(depth);
  std::string elapsed = stopwatch.elapsed();
  PassReport report{rows, read_counts(way, job), std::move(elapsed)};
  for (auto& [name, counts] : report.tables) counts.written -= before[name].written;
  return report;
}

void sync_once(Way& way, const Job& job, bool verbose) {
  const PassReport report = make_pass(way, job, Depth::Full);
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

void recording_failure(Way& way, const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    way.record_failure(error);
    throw;
  }
}

}  // namespace

void run_backfill(const Arguments& arguments) {
  const Job job = load_job(arguments);
  const std::unique_ptr<Way> way = choose_way(job);
  recording_failure(*way, [&] {
    prepare(*way, job, arguments.migrate);
    const PassReport report = make_pass(*way, job, Depth::Sweep);
    for (const auto& table : report.tables) report.print_table(table.first);
    fmt::print("{} rows in {}{}\n", report.rows, report.elapsed, report.all_quarantined());
  });
  fmt::print("{}\n", way_taken(*way));
}

void run_sync(const Arguments& arguments) {
  Job job = load_job(arguments);
  job.passes_migrate = arguments.migrate && !arguments.once;
  for (bool is_done = false; !is_done;) {
    const std::unique_ptr<Way> way = choose_way(job);
    recording_failure(*way, [&] {
      prepare(*way, job, arguments.migrate);
      if (arguments.once) sync_once(*way, job, arguments.verbose);
    });
    if (arguments.once) return fmt::print("{}\n", way_taken(*way));
    is_done = follow(*way, job, arguments);
  }
}

void run_reload(const Arguments& arguments) {
  const Job job = load_job(arguments);
  const std::unique_ptr<Way> way = choose_way(job);
  prepare(*way, job, arguments.migrate);
  const Stopwatch stopwatch;
  const Rows result = way->call(
      {"pgsink_reload", api::reload},
      {{job.server}, {arguments.archive_as}, flag(arguments.overwrite), {arguments.instance}});
  fmt::print("{} rows in {}\n{}\n", result.at(0).at(0), stopwatch.elapsed(), way_taken(*way));
}

}  // namespace pgsink::cli
