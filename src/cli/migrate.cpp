#include "cli/migrate.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/output.h"

namespace pgsink::cli {
namespace {

struct Step {
  std::string table;
  std::string action;
  std::string detail;

  bool is_blocked() const { return action == "blocked"; }
  bool is_ddl() const { return !is_blocked() && action != "unwanted"; }
  bool stops_pass() const { return is_blocked() || action == "create" || action == "add_column"; }
};

std::vector<Step> call_migrate(Way& way, const Job& job, bool dry_run) {
  std::vector<Step> steps;
  for (const Row& row :
       way.call({"pgsink_migrate", api::migrate}, {{job.server}, tables_of(job), flag(dry_run)})) {
    steps.push_back({row.at(0), row.at(1), row.at(2)});
  }
  return steps;
}

void print_step(const Step& step) {
  if (step.is_ddl()) return print_statement(step.detail);
  const std::string note = fmt::format("{}  {}: {}", step.action, step.table, step.detail);
  // A dry run's output is SQL unless it is blocked.
  step.is_blocked() ? fmt::print("{}\n", on_one_line(note)) : print_comment(note);
}

void migrate(Way& way, const Job& job, bool dry_run) {
  const auto steps = call_migrate(way, job, dry_run);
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

void require_migrated(Way& way, const Job& job) {
  const auto pending = std::ranges::count_if(call_migrate(way, job, true), &Step::stops_pass);
  if (pending == 0) return;
  throw Error(sqlstate::kNotInPrerequisiteState,
              fmt::format("the target needs {} change(s) first", pending),
              "Run pgsink migrate, or pgsink backfill --migrate.");
}

}  // namespace

void prepare(Way& way, const Job& job, bool may_migrate) {
  way.with_server(Way::Ending::Commit,
                  [&] { may_migrate ? migrate(way, job, false) : require_migrated(way, job); });
}

void run_migrate(const Arguments& arguments) {
  const Job job = load_job(arguments);
  const std::unique_ptr<Way> way = choose_way(job);
  way->with_server(commit_unless(arguments.dry_run),
                   [&] { migrate(*way, job, arguments.dry_run); });
  print_comment(way_taken(*way));
}

}  // namespace pgsink::cli
