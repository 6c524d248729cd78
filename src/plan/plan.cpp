#include "plan/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "plan/catalog_drift.h"
#include "plan/config.h"
#include "plan/exclusions.h"
#include "plan/names.h"
#include "plan/spelling.h"
#include "plan/table_plan.h"
#include "values/text.h"

namespace pgsink {
namespace {

const TableConfig& listing_of(const Config& config, const SourceTable& table) {
  static const TableConfig unlisted;
  const TableConfig* listed = config.find(table.name);
  return listed == nullptr ? unlisted : *listed;
}

bool has_error(const Findings& findings) {
  return std::ranges::count(findings, Severity::Error, &Finding::severity) > 0;
}

// Spells the parent as the source does, and fills in its key where the config left that out.
void resolve_parent(ParentLink& link, const SourceSchema& schema) {
  const SourceTable* parent = schema.find(link.parent_table);
  if (parent == nullptr) return;
  link.parent_table = parent->name;
  if (link.parent_column.empty() && parent->primary_key.size() == 1) {
    link.parent_column = parent->primary_key.front();
  }
  if (const SourceColumn* column = parent->find(link.parent_column)) {
    link.parent_column = column->name;
  }
}

// Checks the columns that the config's own catalog keys name, so that a typo gets its line.
bool has_catalog_columns(const TableScope& scope) {
  std::vector<Named> named = scope.own.key;
  if (names_rowid(named, scope.source)) named.clear();
  for (const auto& part : {scope.own.cursor, scope.own.state, scope.own.time_column}) {
    if (part) named.push_back(*part);
  }
  return std::ranges::count_if(named, [&](const Named& n) { return !scope.column(n); }) == 0;
}

bool can_replicate(const TableScope& scope) {
  const SourceTable& table = scope.source;
  if (table.form == SourceTable::Form::View) {
    if (scope.own.rules.enabled.value_or(false)) {
      scope.report(Severity::Warning, "is a view, and views are not replicated",
                   "Query it through IMPORT FOREIGN SCHEMA.");
    }
  } else if (!table.unreadable.empty()) {
    return false;
  } else if (scope.entry.key.empty() && table.rowid_name.empty()) {
    scope.report(Severity::Warning, "has neither a primary key nor a rowid, and is skipped",
                 "Give it a key in the config.");
  } else {
    return true;
  }
  return false;
}

// An error, since the table that was meant would be copied without its rules.
void check_listing(const Settings& settings, const TableConfig& own, const SourceSchema& schema,
                   Findings& findings) {
  if (schema.find(own.name) != nullptr) return;
  if (settings.kind == Kind::Apiary && find_apiary_table(own.name) != nullptr) return;
  findings.push_back({Severity::Error, "",
                      own.place.say(fmt::format("the source has no table \"{}\"", own.name)),
                      suggest(own.name, names_of(schema.tables))});
}

template <typename Plans>
void check_default_exclusions(const Settings& settings, const Config& config,
                              const SourceSchema& schema, const Plans& plans, Findings& findings) {
  if (config.defaults.exclude_columns.empty()) return;
  ExclusionCheck check;
  for (const SourceTable& table : schema.tables) check.allow(names_of(table.columns));
  if (settings.kind == Kind::Apiary) {
    for (const CatalogEntry& entry : apiary_catalog()) check.allow(entry);
  }
  for (const auto& plan : plans) check.note_copied(plan.columns);
  check.run(config.defaults.exclude_columns, "", findings);
}

// The source's names may be any bytes.
void repair_texts(Findings& findings) {
  for (Finding& finding : findings) {
    for (std::string* text : {&finding.table, &finding.message, &finding.hint}) {
      if (!is_clean_text(*text)) *text = repair_text(*text);
    }
  }
}

class Planner {
 public:
  Planner(const Settings& settings, const SourceSchema& schema)
      : settings_(settings),
        schema_(schema),
        config_(parse_config(settings.config, settings.kind)) {}

  Plan run() {
    plan_.findings = config_.findings;
    if (has_error(plan_.findings)) return std::move(plan_);
    check_schema_name(settings_, plan_.findings);
    if (is_apiary()) note_absent_tables();
    for (const SourceTable& table : schema_.tables) add_table(table);
    for (const TableConfig& own : config_.tables)
      check_listing(settings_, own, schema_, plan_.findings);
    check_default_exclusions(settings_, config_, schema_, plan_.tables, plan_.findings);
    check_selection();
    return std::move(plan_);
  }

 private:
  bool is_apiary() const { return settings_.kind == Kind::Apiary; }

  void add(Findings findings) { std::ranges::move(findings, std::back_inserter(plan_.findings)); }

  void fail(std::string message, std::string hint) {
    plan_.findings.push_back({Severity::Error, "", std::move(message), std::move(hint)});
  }

  void note_absent_tables() {
    add(find_absent_tables(schema_));
    for (const CatalogEntry& entry : apiary_catalog()) {
      if (schema_.find(entry.table) == nullptr) plan_.absent.emplace_back(entry.table);
    }
  }

  void add_table(const SourceTable& table) {
    const TableConfig& own = listing_of(config_, table);
    CatalogEntry entry = entry_for(settings_, own, table);
    if (entry.parent) resolve_parent(*entry.parent, schema_);
    if (!config_.is_enabled(&own)) return note_disabled(entry, table);

    const TableScope scope{settings_, config_, own, entry, table, plan_.findings};
    if (table.form != SourceTable::Form::View) note_omissions(table, own);
    if (!can_replicate(scope)) return;
    if (is_apiary() && find_apiary_table(table.name) == nullptr && !own.table_class) {
      scope.report(Severity::Warning, "table is not in the catalog; each pass compares all of it",
                   "That is safe. Give it a class in the config, or turn it off.");
    }
    if (has_catalog_columns(scope)) add(find_drift(entry, table, schema_));
    plan_.tables.push_back(plan_table(scope));
  }

  void note_omissions(const SourceTable& table, const TableConfig& own) {
    const auto note = [&](std::string message, const char* hint) {
      plan_.omissions.push_back({Severity::Warning, table.name, std::move(message), hint});
      plan_.findings.push_back(plan_.omissions.back());
    };
    if (!table.unreadable.empty()) {
      note("cannot be read, and is skipped: " + table.unreadable,
           "Turn it off with enabled: false to silence this.");
    }
    for (const auto& [name, reason] : table.unreadable_columns) {
      if (find_by_name(own.rules.exclude_columns, name) != nullptr) continue;
      note(fmt::format(R"(column "{}" cannot be read, and is left out: {})", name, reason),
           "Name it in the table's exclude_columns to silence this.");
    }
  }

  // Its drift is worth knowing, but stops nothing.
  void note_disabled(const CatalogEntry& entry, const SourceTable& table) {
    has_disabled_table_ = true;
    if (!table.unreadable.empty()) return;
    Findings drift = find_drift(entry, table, schema_);
    for (Finding& finding : drift) {
      finding.severity = Severity::Warning;
      finding.hint = "The table is turned off, so this stops nothing.";
    }
    add(std::move(drift));
  }

  void check_selection() {
    const auto is_enabled = [&](const TableConfig& table) { return config_.is_enabled(&table); };
    if (plan_.tables.empty() && has_disabled_table_ &&
        std::ranges::none_of(config_.tables, is_enabled)) {
      fail("no table is enabled", "Listing a table does not turn it on: give it enabled: true.");
    }
    std::set<std::string_view> names;
    for (const TablePlan& table : plan_.tables) {
      if (names.insert(table.name).second) continue;
      fail(fmt::format("two tables would be named \"{}\"", table.name), "Turn one of them off.");
    }
  }

  const Settings& settings_;
  const SourceSchema& schema_;
  const Config config_;
  Plan plan_;
  bool has_disabled_table_ = false;
};

}  // namespace

void Plan::require_usable() const {
  throw_errors(findings, sqlstate::kNotInPrerequisiteState, "the replication plan");
}

Plan make_plan(const Settings& settings, const SourceSchema& schema) {
  Plan plan = Planner(settings, schema).run();
  repair_texts(plan.findings);
  repair_texts(plan.omissions);
  return plan;
}

ImportPlans make_import_plans(const Settings& settings, const SourceSchema& schema) {
  const Config config = parse_config(settings.config, settings.kind);
  config.require_valid();
  ImportPlans plans;
  Findings for_doctor;
  for (const SourceTable& table : schema.tables) {
    if (!table.unreadable.empty()) continue;
    const TableConfig& own = listing_of(config, table);
    const CatalogEntry entry = entry_for(settings, own, table);
    auto columns = select_columns({settings, config, own, entry, table, for_doctor});
    check_exclusions({settings, config, own, entry, table, plans.findings}, columns);
    plans.tables.push_back({target_table_name(table.name, settings), table.name, std::move(columns),
                            !own.include_columns.empty()});
  }
  for (const TableConfig& own : config.tables) {
    if (own.include_columns.empty() && own.rules.exclude_columns.empty()) continue;
    check_listing(settings, own, schema, plans.findings);
  }
  check_default_exclusions(settings, config, schema, plans.tables, plans.findings);
  repair_texts(plans.findings);
  return plans;
}

}  // namespace pgsink
