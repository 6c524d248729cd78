#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "api/call.h"
#include "base/file_identity.h"
#include "fdw/drift.h"
#include "plan/configure.h"
#include "run/cutover/cutover.h"
#include "run/doctor.h"
#include "run/failures.h"
#include "run/pass.h"
#include "run/pass_log.h"
#include "run/reports.h"
#include "sink/indexes.h"
#include "sink/migration.h"
#include "sink/schema_lock.h"
#include "source/sqlite/file_set/file_pattern.h"
#include "values/text.h"

namespace pgsink::api {
namespace {

constexpr Oid kReadServerFiles = 4569;  // the role pg_read_server_files

// Runs a body that makes one pass. Records its failure, or warns of the rows that it quarantined.
PassResult call_pass(const Server& server, const std::function<PassResult()>& body) {
  PassResult result;
  noting_failure(server, [&] { result = body(); });
  warn_of_quarantined(server.settings, result);
  return result;
}

PassResult run_once(const Server& server, const PassRequest& request) {
  const auto pass = [&] { return run_pass(server, *source_for(server), request); };
  return request.dry_run ? pass() : call_pass(server, pass);
}

// The servers of one call commit together, so when one fails, none of them is brought up to date.
PassResult run_among(const std::vector<Server>& servers, const Server& server,
                     const PassRequest& request) {
  try {
    return run_once(server, request);
  } catch (const std::exception&) {
    const Error error(sqlstate::kNotInPrerequisiteState,
                      fmt::format("the same call failed for server \"{}\"", server.name()),
                      "Call pgsink_sync for each server, so that they fail alone.");
    for (const Server& other : servers) {
      if (other.oid != server.oid) note_failure(other, error, false);
    }
    throw;
  }
}

void check_foreign_tables(const Server& server, Findings& findings) {
  if (server.settings.kind == Kind::Postgres) return;
  std::ranges::move(scan::foreign_table_drift(server.settings), std::back_inserter(findings));
}

using StepReport = std::function<void(const std::string& table, std::string_view action,
                                      const std::string& detail)>;

void migrate_instance(const Server& server, const Server& instance,
                      const std::optional<std::vector<std::string>>& names, bool dry_run,
                      const StepReport& report) {
  const Target found(instance, Intent::Read);
  const Plan plan = single_source_for(instance)->plan_for(found);
  plan.require_usable();
  const TablePlans tables = select_tables(plan, names);
  const Migration migration(found, tables);
  for (const MigrationStep& step : migration.steps())
    report(step.table->name, action_name(step.action), step.detail);
  const std::vector<MissingIndex> indexes = missing_indexes(found, tables);
  for (const MissingIndex& index : indexes) report(index.table->name, "add_index", index.sql);
  if (dry_run || migration.has(MigrationStep::Action::Blocked)) return;
  const Target whole(server, Intent::Write);
  lock_source_state(whole);
  const Target target(whole, instance);
  claim_and_migrate(target, tables, true);
  for (const MissingIndex& index : indexes) build_index(target, *index.table, index.columns);
}

}  // namespace

void sync(const Arguments& arguments, Result& result) {
  const PassRequest request{.depth = arguments.flag(2) ? Depth::Quick : Depth::Full,
                            .tables = arguments.list(1)};
  int64_t changed = 0;
  const std::vector<Server> servers = servers_to_run(arguments.text(0));
  for (const Server& server : servers) {
    const PassResult pass = run_among(servers, server, request);
    changed += pass.total(&Tally::written);
    if (!arguments.flag(3)) continue;
    for (const TableResult& table : pass.tables) store().notice(summary(table));
  }
  result.add({number(changed)});
}

void backfill(const Arguments& arguments, Result& result) {
  const PassResult pass = run_once(
      arguments.server(),
      {.depth = Depth::Sweep, .tables = arguments.list(1), .migrate = arguments.optional_flag(2)});
  result.add({number(pass.total(&Tally::written))});
}

void verify(const Arguments& arguments, Result& result) {
  const PassResult pass =
      run_once(arguments.server(),
               {.depth = Depth::Sweep, .tables = arguments.list(1), .dry_run = !arguments.flag(2)});
  for (const auto& [table, tally] : pass.tables) {
    result.add({table, number(tally.source_rows), number(tally.missing), number(tally.different),
                number(tally.extra)});
  }
}

void reload(const Arguments& arguments, Result& result) {
  const Server server = arguments.server();
  const PassResult pass = call_pass(server, [&] {
    return pgsink::reload(server, arguments.text(1), arguments.flag(2), arguments.text(3));
  });
  result.add({number(pass.total(&Tally::written))});
}

void stop(const Arguments& arguments, Result& /*result*/) { pgsink::stop(arguments.server()); }

void migrate(const Arguments& arguments, Result& result) {
  const Server server = arguments.server();
  require_not_cut_over(server);
  taking_turns(server, [&] {
    result.cells.clear();
    const bool dry_run = arguments.flag(2);
    const Target found(server, Intent::Read);
    // A pass locks the state row before any table. Another order here could deadlock with it.
    if (!dry_run && found.sources) lock_source_state(found);
    // Files at the same version have the same steps.
    std::set<std::tuple<std::string, std::string_view, std::string>> reported;
    for (const Server& instance : servers_of_instances(server)) {
      migrate_instance(
          server, instance, arguments.list(1), dry_run,
          [&](const std::string& table, std::string_view action, const std::string& detail) {
            if (reported.emplace(table, action, detail).second)
              result.add({table, std::string(action), detail});
          });
    }
  });
}

void cutover(const Arguments& arguments, Result& result) {
  for (const auto& step : pgsink::cutover::run(arguments.server(), arguments.flag(1))) {
    result.add(
        {unless_empty(step.table), step.by_hand ? "by_hand" : "apply", repair_text(step.detail)});
  }
}

void reports(const Arguments& arguments, Result& result) {
  for (const std::string& view : install_reports(arguments.server(), arguments.text(1))) {
    result.add({view});
  }
}

void doctor(const Arguments& arguments, Result& result) {
  constexpr const char* kSeverities[] = {"error", "warning", "info"};
  for (const Server& server : servers_to_run(arguments.text(0))) {
    for (const Finding& finding : pgsink::doctor(server, check_foreign_tables)) {
      result.add({server.name(), kSeverities[static_cast<size_t>(finding.severity)],
                  unless_empty(finding.table), finding.message, unless_empty(finding.hint)});
    }
  }
}

void file_identity(const Arguments& arguments, Result& result) {
  const std::string path = arguments.required(0, "path");
  const Oid caller = store().session().user;
  const bool is_own_source = std::ranges::any_of(all_servers(), [&](const Server& server) {
    const bool covers =
        server.settings.database == path ||
        (server.settings.is_file_set() && FilePattern(server.settings).instance_of(path));
    return covers && store().has_rights_of(caller, server.owner);
  });
  require_file_rights(is_own_source || store().has_rights_of(caller, kReadServerFiles),
                      "pgsink_file_identity");
  result.add({pgsink::file_identity(path).value_or("")});
}

void configure(const Arguments& arguments, Result& /*result*/) {
  const std::string name = arguments.required(0, "server");
  std::optional<Options> present;
  std::string version;
  for (const Server& server : all_servers()) {
    if (server.name() != name) continue;
    require_not_cut_over(server);
    present = arguments.server().options;
    version = server.version;
  }
  const Oid caller = store().session().user;
  const std::string statement =
      configure_statement(name, arguments.required(1, "yaml"), present,
                          store().has_rights_of(caller, kReadServerFiles), version);
  if (!statement.empty()) Query(statement).once().run();
}

}  // namespace pgsink::api
