#include "source/postgres/table_planning.h"

#include <fmt/core.h>

#include <algorithm>

#include "plan/names.h"
#include "plan/plan_lookup.h"
#include "plan/table_plan.h"
#include "sink/query.h"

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
  return column.scalar >= kFirstUserOid && column.definition.empty() && relation.is_key(column);
}

SourceTable describe(const SourceRelation& relation) {
  SourceTable table{.name = relation.bare_name,
                    .primary_key = relation.key,
                    .rowid_name = std::string(kRowidColumn),
                    .indexes = relation.indexes};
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
    for (const std::string& earlier : column.history.earlier_names) {
      scope.report(Severity::Warning,
                   fmt::format(R"(the config's rules for column "{}" now apply to "{}")", earlier,
                               column.name),
                   "Put the new name in the config. Only pgsink's stored state links the two.");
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

}  // namespace

std::string copy_name(const Settings& settings, const TableConfig& entry,
                      const SourceRelation& relation) {
  return target_table_name(entry.target.empty() ? relation.bare_name : entry.target, settings);
}

CapturedTable plan_captured_table(const Settings& settings, TableRules rules,
                                  SourceRelation relation, Findings& findings) {
  std::vector<std::string> exclusions = rules.exclusions();
  rules.follow_columns(relation);
  const SourceTable source = describe(relation);
  CatalogEntry entry = entry_for(settings, rules.own, source);
  for (const Attribute& column : relation.columns) {
    if (!column.published) entry.optional.push_back(column.name);
  }
  const TableScope scope{settings, rules.config, rules.own, entry, source, findings};
  CapturedTable table{.source = std::move(relation), .plan = plan_table(scope)};
  table.exclusions = std::move(exclusions);
  note_columns(scope, table);
  choose_reads(table);
  return table;
}

}  // namespace pgsink::postgres
