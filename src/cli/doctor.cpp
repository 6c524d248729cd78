#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <sstream>
#include <utility>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/way.h"
#include "plan/catalog.h"

namespace pgsink::cli {
namespace {

std::string find_database() {
  const char* home = std::getenv("HOME");
  for (const char* folder : {".", home == nullptr ? "." : home}) {
    std::string path = fmt::format("{}/.apiary/apiary.db", folder);
    if (std::error_code ignored; std::filesystem::exists(path, ignored)) return path;
  }
  throw Error(sqlstate::kUndefinedFile,
              "there is no .apiary/apiary.db here or in the home directory",
              "Name Apiary's database with --db.");
}

// The scratch server's name has the process id, so that neither it nor its target schema clashes
// with a real one.
Job job_without_config(const Arguments& arguments) {
  const std::string database =
      absolute_path(arguments.database.empty() ? find_database() : arguments.database);
  return {.server = fmt::format("pgsink_doctor_{}", getpid()),
          .database = database,
          .options = {{"database", database}},
          .is_direct = arguments.direct};
}

void print_finding(const Row& finding) {
  const std::string& severity = finding.at(0);
  std::string label =
      fmt::format("{:<5} {}", severity == "warning" ? "warn" : severity, finding.at(1));
  std::istringstream lines(finding.at(2) + "\n" + finding.at(3));
  for (std::string line; std::getline(lines, line);) {
    fmt::print("{:<34} {}\n", std::exchange(label, ""), line);
  }
}

}  // namespace

void run_doctor(const Arguments& arguments) {
  const bool has_config = !arguments.config.empty();
  const Job job = has_config ? load_job(arguments) : job_without_config(arguments);
  print_labelled("catalog", fmt::format("{} tables, Apiary {} and later", apiary_catalog().size(),
                                        kOldestApiary));
  print_labelled("database", job.database);

  const std::unique_ptr<Way> way = choose_way(job);
  Rows findings;
  way->with_server(Way::Ending::Rollback, [&] {
    findings = way->call({"pgsink_doctor", api::doctor}, {{job.server}});
  });
  for (Row& finding : findings) finding.erase(finding.begin());  // the server's name
  if (!has_config) {
    // Notes that name the scratch server describe a target that will never exist.
    std::erase_if(findings, [&](const Row& row) {
      return row.front() == "info" && (row.at(2) + row.at(3)).find(job.server) != std::string::npos;
    });
  }

  std::ranges::for_each(findings, print_finding);
  const auto count = [&](std::string_view severity) {
    return std::ranges::count_if(findings, [&](const Row& row) { return row.front() == severity; });
  };
  const std::string errors = counted(count("error"), "error");
  print_labelled("schema", fmt::format("{}, {}", errors, counted(count("warning"), "warning")));
  if (has_config) {
    print_labelled("config", fmt::format("{}, server {}", arguments.config, job.server));
  }
  print_labelled("way", way->description());
  if (count("error") > 0) throw Error(sqlstate::kNotInPrerequisiteState, "doctor found " + errors);
}

}  // namespace pgsink::cli
