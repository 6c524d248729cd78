#include "source/postgres/capture.h"

#include <fmt/core.h>

#include <algorithm>

#include "plan/exclusions.h"
#include "plan/names.h"
#include "plan/plan_lookup.h"
#include "plan/spelling.h"
#include "plan/table_plan.h"
#include "sink/query.h"
#include "source/postgres/requirements.h"

namespace pgsink::postgres {
namespace {

// A domain's checks run as the server's owner, so a lesser role's type does not count.
bool target_has_type(const Attribute& column) {
  return Query(
             "SELECT FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace"
             " WHERE n.nspname = $1::name AND t.typname = $2::name AND t.typisdefined"
             " AND has_schema_privilege(n.oid, 'USAGE')"
             " AND pg_has_role(t.typowner, current_user::name, 'USAGE')")
      .text(column.type_schema)
      .text(column.type_name)
      .finds_row();
}

// An extension's = is not on the safe search_path, so such a key could not be looked up.
bool is_key_with_own_equality(const SourceRelation& relation, const Attribute& column) {
  return column.scalar >= kFirstUserOid && column.definition.empty() &&
         std::ranges::count(relation.key, column.name) > 0;
}

SourceTable describe(const SourceRelation& relation) {
  SourceTable table{.name = relation.bare_name,
                    .primary_key = relation.key,
                    .rowid_name = std::string(kRowidColumn)};
  for (const Attribute& column : relation.columns) {
    if (!column.published) continue;
    const bool is_shared = !column.type_schema.empty() &&
                           !is_key_with_own_equality(relation, column) && target_has_type(column);
    table.columns.push_back({column.name, is_shared ? column.declared : column.stand_in});
  }
  return table;
}

void note_columns(const TableScope& scope, CapturedTable& table) {
  for (const Attribute& column : table.source.columns) {
    if (!column.published) {
      scope.report(Severity::Info,
                   fmt::format("generated column \"{}\" is left out, since the source does not "
                               "publish its values",
                               column.name),
                   "Add it to the target table as a generated column.");
    }
    const auto place = column_index(table.plan, column.name);
    if (!place || column.declared == column.stand_in) continue;
    ColumnPlan& planned = table.plan.columns[*place];
    planned.text_will_do = true;
    if (planned.type != column.stand_in) continue;
    scope.report(Severity::Info,
                 fmt::format("column \"{}\" of type {} is carried as {}", column.name,
                             column.declared, column.stand_in),
                 column.type_schema.empty() || is_key_with_own_equality(table.source, column)
                     ? ""
                     : "To keep the type, create it in the target before the first load.");
  }
}

bool is_templated(const TablePlan& plan, size_t column) {
  return std::ranges::any_of(plan.columns, [&](const ColumnPlan& extra) {
    return std::ranges::any_of(extra.parts, [&](const TemplatePart& part) {
      return part.form == TemplatePart::Form::Row && part.column == column;
    });
  });
}

void choose_reads(CapturedTable& table) {
  for (const Attribute& column : table.source.columns) {
    const auto place = column_index(table.plan, column.name);
    const bool filtered = std::ranges::count(table.plan.filters, column.name, &Filter::column) > 0;
    if (!place && !filtered) continue;
    table.reads.push_back(
        {column, filtered || table.is_keyless() || is_templated(table.plan, *place)});
  }
}

CapturedTable plan_one(const Settings& settings, const Config& config, const TableConfig& own,
                       const SourceRelation& relation, Findings& findings) {
  const SourceTable source = describe(relation);
  CatalogEntry entry = entry_for(settings, own, source);
  for (const Attribute& column : relation.columns) {
    if (!column.published) entry.optional.push_back(column.name);
  }
  const TableScope scope{settings, config, own, entry, source, findings};
  CapturedTable table{relation, plan_table(scope)};
  note_columns(scope, table);
  choose_reads(table);
  return table;
}

void check_default_exclusions(const Config& config, Capture& capture) {
  ExclusionCheck check;
  for (const CapturedTable& table : capture.tables) {
    check.allow(names_of(table.source.columns));
    check.note_copied(table.plan.columns);
  }
  check.run(config.defaults.exclude_columns, "", capture.findings);
}

void check_overlaps(Capture& capture) {
  for (const CapturedTable& table : capture.tables) {
    for (const CapturedTable& other : capture.tables) {
      if (&other > &table && other.plan.name == table.plan.name) {
        capture.findings.push_back({Severity::Error, table.plan.name,
                                    fmt::format("{} and {} would land in the same table",
                                                table.source.name, other.source.name),
                                    "Give one of them a \"target\" in the config."});
      } else if (&other > &table && other.source.oid == table.source.oid) {
        capture.findings.push_back({Severity::Error, table.plan.name,
                                    fmt::format("{} is listed twice", table.source.name),
                                    "Join the two entries."});
      } else if (std::ranges::count(table.source.descendants, other.source.oid) > 0) {
        capture.findings.push_back(
            {Severity::Error, other.plan.name,
             fmt::format("{} is a partition of {}", other.source.name, table.source.name),
             "List only one of them."});
      }
    }
  }
}

}  // namespace

size_t CapturedTable::cell_of(const std::string& source_column) const {
  const auto is_it = [&](const Read& read) { return read.attribute.name == source_column; };
  return static_cast<size_t>(std::ranges::find_if(reads, is_it) - reads.begin());
}

Plan Capture::plan() const {
  Plan plan{.findings = findings};
  for (const CapturedTable& table : tables) plan.tables.push_back(table.plan);
  return plan;
}

Capture plan_capture(Connection& source, const Settings& settings, const std::string& publication) {
  const Config config = parse_config(settings.config, settings.kind);
  config.require_valid();
  Capture capture{.findings = config.findings};
  check_schema_name(settings, capture.findings);
  std::vector<std::string> names;
  for (const TableConfig& own : config.tables) {
    if (config.is_enabled(&own)) names.push_back(own.name);
  }
  if (names.empty()) {
    capture.findings.push_back(
        {Severity::Error, "", "the config lists no table to capture",
         "Set the option config, for example to 'tables: {orders: {}, billing.invoices: {}}'."});
  }
  const std::vector<SourceRelation> relations = reflect(source, names, publication);
  for (const TableConfig& own : config.tables) {
    if (!config.is_enabled(&own)) continue;
    if (const SourceRelation* relation = find_by_name(relations, own.name)) {
      check_table(source, *relation, capture.findings);
      capture.tables.push_back(plan_one(settings, config, own, *relation, capture.findings));
    } else {
      capture.findings.push_back(
          {Severity::Error, "",
           own.place.say(fmt::format("the source has no table \"{}\"", own.name)),
           "pgsink_doctor lists the tables that could be captured."});
    }
  }
  std::ranges::sort(capture.tables, {}, [](const CapturedTable& table) { return table.plan.name; });
  check_default_exclusions(config, capture);
  check_overlaps(capture);
  return capture;
}

}  // namespace pgsink::postgres
