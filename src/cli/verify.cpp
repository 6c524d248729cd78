#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/way.h"

namespace pgsink::cli {
namespace {

// Each row is a table, its rows in the source, and how many are missing, different and extra.
Rows compare(Way& way, const Job& job, bool repair) {
  return way.call({"pgsink_verify", api::verify}, {{job.server}, tables_of(job), flag(repair)});
}

int64_t count_differences(const Rows& tables) {
  int64_t count = 0;
  for (const Row& table : tables) {
    count += std::stoll(table.at(2)) + std::stoll(table.at(3)) + std::stoll(table.at(4));
  }
  return count;
}

void print_row(const Row& row) {
  fmt::print("{:<30} {:>11} {:>9} {:>9} {:>9}\n", row.at(0), row.at(1), row.at(2), row.at(3),
             row.at(4));
}

}  // namespace

void run_verify(const Arguments& arguments) {
  const Job job = load_job(arguments);
  const std::unique_ptr<Way> way = choose_way(job);
  Rows tables;
  way->with_server(commit_unless(!arguments.repair),
                   [&] { tables = compare(*way, job, arguments.repair); });
  print_row({"table", "source rows", "missing", "different", "extra"});
  for (const Row& table : tables) print_row(table);

  int64_t left = count_differences(tables);
  if (arguments.repair && left > 0) {
    // A row that the target refuses stays missing.
    const int64_t found = std::exchange(left, count_differences(compare(*way, job, false)));
    fmt::print("repaired {}\n", counted(std::max<int64_t>(found - left, 0), "row"));
  }
  fmt::print("{}\n", way_taken(*way));
  if (left == 0) return;
  throw Error(sqlstate::kNotInPrerequisiteState, counted(left, "difference") + " in the target",
              arguments.repair ? "The quarantine says why a row was refused. Others may have been "
                                 "written to the source meanwhile."
                               : "Run pgsink verify --repair.");
}

}  // namespace pgsink::cli
