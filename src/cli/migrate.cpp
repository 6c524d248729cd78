#include "cli/migrate.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/server.h"
#include "values/ascii.h"

namespace pgsink::cli {
namespace {

struct Step {
  std::string table;
  std::string action;
  std::string detail;

  bool is_blocked() const { return action == "blocked"; }
  bool is_ddl() const { return !is_blocked() && action != "unwanted"; }
};

std::vector<Step> call_migrate(Connection& connection, const Job& job, bool dry_run) {
  const std::string sql =
      fmt::format("SELECT table_name, action, detail FROM pgsink_migrate({}, dry_run => {})",
                  kServerAndTables, dry_run);
  std::vector<Step> steps;
  try {
    for (const Row& row : connection.work(sql, job.server_and_tables())) {
      steps.push_back({row.at(0), row.at(1), row.at(2)});
    }
  } catch (Error& error) {
    if (error.sqlstate == sqlstate::kUndefinedFile) error.hint = hint_for_unseen_file(job.database);
    throw;
  }
  return steps;
}

void print_step(const Step& step) {
  if (step.is_ddl())
    return fmt::print("{}{}\n", step.detail, step.detail.ends_with(';') ? "" : ";");
  // As a comment, so that a dry run's output is SQL unless it is blocked. No name may end it.
  std::string note = fmt::format("{}  {}: {}", step.action, step.table, step.detail);
  std::ranges::replace_if(note, ascii::is_space, ' ');
  fmt::print("{}{}\n", step.is_blocked() ? "" : "-- ", note);
}

void migrate(Connection& connection, const Job& job, bool dry_run) {
  const auto steps = call_migrate(connection, job, dry_run);
  std::ranges::for_each(steps, print_step);
  if (std::ranges::any_of(steps, &Step::is_blocked)) {
    throw Error(sqlstate::kDatatypeMismatch, "the migration is blocked, and nothing was applied",
                "Alter the target by hand, or accept its type with `types` in the config.");
  }
  const auto statements = std::ranges::count_if(steps, &Step::is_ddl);
  if (statements == 0) {
    fmt::print("the target is up to date\n");
  } else if (dry_run) {
    fmt::print("-- dry run: {} statement(s) not applied\n", statements);
  } else {
    fmt::print("applied {} statement(s)\n", statements);
  }
}

void require_migrated(Connection& connection, const Job& job) {
  const auto pending =
      std::ranges::count_if(call_migrate(connection, job, true),
                            [](const Step& step) { return step.is_ddl() || step.is_blocked(); });
  if (pending == 0) return;
  throw Error(sqlstate::kNotInPrerequisiteState,
              fmt::format("the target needs {} change(s) first", pending),
              "Run pgsink migrate, or pgsink backfill --migrate.");
}

}  // namespace

void prepare(Connection& connection, const Job& job, bool may_migrate) {
  begin_with_server(connection, job);
  if (may_migrate) {
    migrate(connection, job, false);
  } else {
    require_migrated(connection, job);
  }
  connection.query("COMMIT");
}

void run_migrate(const Arguments& arguments) {
  const Job job = load_job(arguments);
  Connection connection(job.dsn);
  begin_with_server(connection, job);
  migrate(connection, job, arguments.dry_run);
  connection.query(arguments.dry_run ? "ROLLBACK" : "COMMIT");
}

}  // namespace pgsink::cli
