#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/quote.h"
#include "cli/commands.h"
#include "cli/job.h"
#include "cli/output.h"
#include "cli/server.h"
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

// Named so that neither it nor its target schema meets a real one.
std::string begin_with_scratch_server(Connection& connection, const std::string& database) {
  begin_with_extension(connection);
  std::string server = connection.value("SELECT 'pgsink_doctor_' || pg_backend_pid()");
  connection.query(fmt::format("CREATE SERVER {} FOREIGN DATA WRAPPER pgsink OPTIONS (database {})",
                               quote_name(server), quote_literal(database)));
  return server;
}

void print_labelled(std::string_view label, std::string_view text) {
  fmt::print("{:<12}{}\n", label, text);
}

void print_finding(const Row& finding) {
  const std::string& severity = finding.at(0);
  fmt::print("{:<5} {:<28} {}\n", severity == "warning" ? "warn" : severity, finding.at(1),
             finding.at(2));
  if (!finding.at(3).empty()) fmt::print("{:<34} {}\n", "", finding.at(3));
}

}  // namespace

void run_doctor(const Arguments& arguments) {
  const bool has_config = !arguments.config.empty();
  Job job;
  if (has_config) {
    job = load_job(arguments);
  } else {
    job.database = absolute_path(arguments.database.empty() ? find_database() : arguments.database);
  }
  print_labelled("catalog", fmt::format("{} tables, Apiary {} and later", apiary_catalog().size(),
                                        kOldestApiary));
  print_labelled("database", job.database);

  Connection connection(job.dsn);
  if (has_config) {
    begin_with_server(connection, job);
  } else {
    job.server = begin_with_scratch_server(connection, job.database);
  }
  Rows findings = connection.work(
      "SELECT severity, table_name, message, hint FROM pgsink_doctor($1)"
      " ORDER BY array_position('{error,warning}', severity::text), table_name NULLS FIRST",
      {job.server});
  connection.query("ROLLBACK");
  if (!has_config) {
    // What would become of the scratch server is of no interest.
    std::erase_if(findings, [&](const Row& row) {
      return row.front() == "info" && (row.at(2) + row.at(3)).find(job.server) != std::string::npos;
    });
  }

  for (Row& finding : findings) {
    if (finding.at(2).starts_with("could not open")) {
      finding.at(3) = hint_for_unseen_file(job.database);
    }
    print_finding(finding);
  }
  const auto count = [&](std::string_view severity) {
    return std::ranges::count_if(findings, [&](const Row& row) { return row.front() == severity; });
  };
  const std::string errors = counted(count("error"), "error");
  print_labelled("schema", fmt::format("{}, {}", errors, counted(count("warning"), "warning")));
  if (has_config) {
    print_labelled("config", fmt::format("{}, server {}", arguments.config, job.server));
  }
  if (count("error") > 0) throw Error(sqlstate::kNotInPrerequisiteState, "doctor found " + errors);
}

}  // namespace pgsink::cli
