#include "run/doctor.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quote.h"
#include "run/pass.h"
#include "sink/archive.h"
#include "sink/migration.h"
#include "sink/retention.h"
#include "sink/shared_status.h"
#include "sink/table_state.h"
#include "source/sqlite/file_set/file_set_doctor.h"

namespace pgsink {
namespace {

using Action = MigrationStep::Action;

// A terminal shows one very long value as a wall of text, and psql pads every other row to match.
std::string with_list_wrapped(const std::string& message) {
  constexpr size_t kWidth = 72;
  constexpr int kCommasOfAList = 5;
  if (std::ranges::count(message, ',') < kCommasOfAList) return message;
  std::string wrapped = message;
  size_t line_start = 0;
  for (size_t comma = 0; (comma = wrapped.find(", ", comma + 1)) != std::string::npos;) {
    const size_t item_end = std::min(wrapped.find(", ", comma + 1), wrapped.size());
    if (item_end - line_start < kWidth) continue;
    wrapped[comma + 1] = '\n';
    line_start = comma + 2;
  }
  return wrapped;
}

class Doctor {
 public:
  explicit Doctor(const Server& server) : server_(server), literal_(quote_literal(server.name())) {}

  Findings run(const DoctorCheck& own_check) {
    std::unique_ptr<SingleSource> source;
    std::optional<Plan> plan;
    std::optional<Target> target;
    check("", [&] {
      source = single_source_for(server_);
      plan = source->plan();
      findings_ = plan->findings;
    });
    check("", [&] { target.emplace(server_, Intent::Read); });
    // What a subtransaction has locked stays locked, so these may use the target.
    if (target) check("", [&] { check_state(*target); });
    if (target && plan) {
      check("", [&] {
        const auto known = std::ssize(plan->findings);
        plan = source->plan_for(*target);
        findings_.insert(findings_.end(), plan->findings.begin() + known, plan->findings.end());
      });
      check("", [&] { source->examine(*target, *plan, findings_); });
      check("", [&] { own_check(server_, findings_); });
      for (const TablePlan& table : plan->tables) {
        check(table.name, [&] { check_table(*target, table); });
      }
      check("", [&] { summarize(*target, *plan); });
    }
    for (Finding& finding : findings_) finding.message = with_list_wrapped(finding.message);
    std::ranges::stable_sort(findings_, {}, [](const Finding& finding) {
      return std::tie(finding.severity, finding.table);
    });
    return findings_;
  }

 private:
  // What would stop a pass becomes a row.
  void check(const std::string& table, const Body& body) {
    try {
      store().subtransaction(body);
    } catch (const Error& error) {
      if (error.sqlstate == sqlstate::kQueryCanceled) throw;
      const std::string more = error.detail.empty() ? "" : ". " + error.detail;
      add(Severity::Error, table, error.message + more, error.hint);
    }
  }

  void add(Severity severity, std::string table, std::string message, std::string hint = "") {
    findings_.push_back({severity, std::move(table), std::move(message), std::move(hint)});
  }

  std::string how_to_migrate() const {
    return server_.to_run("migrate", fmt::format("SELECT * FROM pgsink_migrate({});", literal_));
  }

  void check_state(const Target& target) {
    require_no_stray_copy(target);
    const SourceState state = read_source_state(target).value_or(SourceState());
    require_not_stopped(server_, state);
    if (server_.is_own()) return;
    const bool followed = state.is_followed(server_);
    if (followed && !shared_status().follower_of(server_.oid)) {
      add(Severity::Warning, "", "the server is followed, but its follower is not running",
          fmt::format("Run SELECT pgsink_follow({}).", literal_));
    }
    if (!store().session().preloaded) {
      add(followed ? Severity::Warning : Severity::Info, "",
          "pgsink is not in shared_preload_libraries, so a follower does not resume after a "
          "restart",
          "Add it to shared_preload_libraries in postgresql.conf, and restart PostgreSQL.");
    }
  }

  void check_table(const Target& target, const TablePlan& table) {
    require_unclaimed(target, table.name);
    const Migration migration(target, {&table});
    for (const MigrationStep& step : migration.steps()) {
      if (step.action == Action::Blocked) {
        add(Severity::Error, table.name, step.detail,
            "Alter or rename the table, or name the column's present type under \"types\" in the "
            "config.");
      } else if (step.action == Action::Unwanted) {
        check_unwanted(target, table, step);
      } else if (step.action == Action::Widen || step.action == Action::Rekey) {
        const bool is_automatic = target.settings().migrate;
        add(is_automatic ? Severity::Info : Severity::Warning, table.name,
            fmt::format("its values need a change{}: {}",
                        is_automatic ? ", which the next pass makes" : "", step.detail),
            how_to_migrate());
      } else {
        ++(step.action == Action::Create ? tables_to_create_ : columns_to_add_);
      }
    }
    if (const std::optional<Relation>& relation = migration.relations[0]) {
      check_rights(table, *relation);
      check_retention(target, table, *relation);
    }
  }

  void check_retention(const Target& target, const TablePlan& table, const Relation& relation) {
    if (const std::optional<Error> problem = Retention::problem(table, relation)) {
      add(Severity::Error, table.name, problem->message, problem->hint);
    }
    const std::optional<Retention> retention = Retention::of(table, relation);
    if (!retention) return;
    int64_t rows = 0;
    for (const std::string& instance : own_instances(target))
      rows += retention->count_expired(instance);
    if (rows == 0) return;
    add(Severity::Warning, table.name,
        fmt::format(
            "retain will remove {} row(s) from before {} UTC", rows,
            format_milliseconds(retention->cutoff()).substr(0, sizeof "2000-01-01 00:00" - 1)),
        "The next pass removes them. Those that the source has pruned cannot be copied again.");
  }

  void count_missing_indexes(const Target& target, const Plan& plan) {
    const size_t missing = missing_indexes(target, select_tables(plan, {})).size();
    if (missing == 0) return;
    add(Severity::Info, "", fmt::format("the target lacks {} of the source's indexes", missing),
        how_to_migrate());
  }

  void check_unwanted(const Target& target, const TablePlan& table, const MigrationStep& step) {
    if (std::ranges::count(table.excluded, step.column) == 0) {
      add(Severity::Warning, table.name, step.detail);
      return;
    }
    const Settings& settings = target.settings();
    add(Severity::Warning, table.name,
        fmt::format("column {} is excluded, but the target has it from earlier", step.column),
        // A message may quote the value.
        fmt::format("ALTER TABLE {0} DROP COLUMN {1}; UPDATE {2} SET row_data = row_data - {3}, "
                    "error_message = 'withheld' WHERE table_name = {4} AND row_data ? {3};",
                    qualified_name(settings.schema, table.name), quote_name(step.column),
                    qualified_name(settings.schema, settings.prefix() + "_quarantine"),
                    quote_literal(step.column), quote_literal(table.name)));
  }

  void check_rights(const TablePlan& table, const Relation& relation) {
    relation
        .query(
            "SELECT string_agg(r, ', '), quote_ident(current_user) FROM"
            " unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) r"
            " WHERE NOT has_table_privilege($1::oid, r) AND (r <> 'DELETE' OR $2)")
        .integer(relation.oid)
        .boolean(table.deletes == Deletes::Mirror)
        .run([&](RowView row) {
          if (row.is_null(0)) return;
          add(Severity::Error, table.name,
              fmt::format("role {} lacks {} on {}", row.bytes(1), row.bytes(0), relation.name),
              fmt::format("GRANT {} ON {} TO {};", row.bytes(0), relation.name, row.bytes(1)));
        });
  }

  void check_right_to_create(const std::string& schema) {
    Query(
        "SELECT format('GRANT CREATE%s TO %I;', CASE WHEN n.oid IS NULL THEN"
        " format(' ON DATABASE %I', current_database()) ELSE format(', USAGE ON SCHEMA %I', $1) "
        "END,"
        " current_user) FROM (SELECT) one LEFT JOIN pg_namespace n ON n.nspname = $1::name"
        " WHERE NOT coalesce(has_schema_privilege(n.oid, 'CREATE'),"
        " has_database_privilege(current_database(), 'CREATE'))")
        .text(schema)
        .run([&](RowView row) {
          add(Severity::Error, "",
              fmt::format("the server's owner cannot create tables in schema \"{}\"", schema),
              row.text(0));
        });
  }

  void count_quarantined(const Target& target) {
    target
        .query(target.quarantine,
               "SELECT table_name, count(*) FROM {table} WHERE {instance} = $1 AND NOT repaired"
               " GROUP BY 1")
        .text(target.settings().instance)
        .run([&](RowView row) {
          add(Severity::Warning, row.text(0),
              fmt::format("rows refused and held in the quarantine: {}", row.integer(1)),
              fmt::format("SELECT row_key, error_message FROM {} WHERE NOT repaired;",
                          target.quarantine->name));
        });
  }

  void summarize(const Target& target, const Plan& plan) {
    const Settings& settings = target.settings();
    if (tables_to_create_ > 0 || !target.sources) check_right_to_create(settings.schema);
    if (target.quarantine) count_quarantined(target);
    count_missing_indexes(target, plan);
    for (const auto& [table, state] : read_table_states(target)) {
      if (state.server != server_.name() ||
          std::ranges::count(plan.tables, table, &TablePlan::name) > 0)
        continue;
      add(Severity::Warning, table,
          "no longer in the source or the config; the target keeps its last rows");
    }
    if (tables_to_create_ + columns_to_add_ > 0) {
      add(settings.migrate ? Severity::Info : Severity::Warning, "",
          fmt::format("the target lacks {} table(s) and {} column(s){}", tables_to_create_,
                      columns_to_add_, settings.migrate ? ", which the next pass adds" : ""),
          how_to_migrate());
    }
    add(Severity::Info, "",
        fmt::format(
            "{} table(s) are replicated into schema \"{}\"{}", plan.tables.size(), settings.schema,
            settings.has_instance_column ? fmt::format(" as instance \"{}\"", settings.instance)
                                         : ""));
  }

  const Server& server_;
  std::string literal_;
  Findings findings_;
  int tables_to_create_ = 0;
  int columns_to_add_ = 0;
};

Findings examine_files(const Server& server, const DoctorCheck& own_check) {
  Findings findings = examine_pattern(server.settings);
  FindingSummary summary;
  try {
    for (const Server& file : servers_of_instances(server)) {
      summary.add(file.settings, Doctor(file).run(own_check));
    }
  } catch (const Error& error) {
    if (error.sqlstate == sqlstate::kQueryCanceled) throw;
    findings.push_back({Severity::Error, "", error.message, error.hint});
  }
  std::ranges::move(summary.findings(), std::back_inserter(findings));
  std::ranges::stable_sort(findings, {}, &Finding::severity);
  return findings;
}

}  // namespace

Findings doctor(const Server& server, const DoctorCheck& own_check) {
  Findings findings;
  server.as_owner([&] {
    findings = server.settings.is_file_set() ? examine_files(server, own_check)
                                             : Doctor(server).run(own_check);
  });
  return findings;
}

}  // namespace pgsink
