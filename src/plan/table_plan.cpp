#include "plan/table_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/limits.h"
#include "plan/names.h"
#include "plan/plan_lookup.h"
#include "plan/spelling.h"
#include "values/ascii.h"
#include "values/convert.h"

namespace pgsink {
namespace {

using Origin = ColumnPlan::Origin;

// The source's spelling; empty if it has no such column.
std::string live_name(const TableScope& scope, const std::string& name) {
  const SourceColumn* column = name.empty() ? nullptr : find_by_name(scope.source.columns, name);
  return column == nullptr ? "" : column->name;
}

std::vector<std::string> live_names(const TableScope& scope, const CatalogEntry::Names& names) {
  std::vector<std::string> live;
  for (const auto& name : names) {
    if (auto spelled = live_name(scope, name); !spelled.empty()) live.push_back(std::move(spelled));
  }
  return live;
}

// A column that the source itself lacks is drift, and is reported as that.
std::optional<size_t> require_replicated(const TableScope& scope, const TablePlan& plan,
                                         const std::string& name, std::string_view role) {
  const SourceColumn* column = find_by_name(scope.source.columns, name);
  if (column == nullptr) return std::nullopt;
  const auto position = column_index(plan, column->name);
  if (!position) {
    scope.report(Severity::Error, fmt::format("{} column \"{}\" cannot be left out", role, name),
                 "Take it out of exclude_columns, and name it in include_columns if there is one.");
  }
  return position;
}

bool is_keyed_by_rowid(const TableScope& scope) {
  return scope.entry.key.empty() && !scope.source.rowid_name.empty();
}

Deletes deletes_policy(const TableScope& scope) {
  const auto& own = scope.own.rules.deletes;
  if (!scope.entry.key.empty()) {
    return own.value_or(scope.config.defaults.deletes.value_or(scope.entry.deletes));
  }
  if (own && own != Deletes::Mirror) {
    scope.report(Severity::Warning, scope.own.place.say("a table without a key mirrors deletes"),
                 "Remove deletes, or give the table a key.");
  }
  return Deletes::Mirror;
}

void plan_columns(const TableScope& scope, TablePlan& plan) {
  const Settings& settings = scope.settings;
  if (settings.has_instance_column) {
    plan.columns.push_back({settings.instance_column(), "text", Origin::Instance});
  }
  std::ranges::move(select_columns(scope), std::back_inserter(plan.columns));
  for (const SourceColumn& column : scope.source.columns) {
    if (column_index(plan, column.name)) continue;
    plan.excluded.push_back(target_column_name(column.name, settings));
  }
  add_extra_fields(scope, plan.columns);
  if (plan.deletes == Deletes::Mark) {
    plan.columns.push_back({deleted_at_column(settings), std::string(type_name(Type::TimestampTz)),
                            Origin::DeletedAt});
  }
  for (const auto& name : scope.entry.key) {
    const auto position = require_replicated(scope, plan, name, "key");
    if (position && std::ranges::count(plan.key, *position) == 0) plan.key.push_back(*position);
  }
  if (is_keyed_by_rowid(scope)) key_by_rowid(plan);
  for (size_t i = 0; i < plan.columns.size(); ++i) {
    const ColumnPlan& column = plan.columns[i];
    if (column.origin == Origin::Source && column.time_format != TimeFormat()) {
      set_time_format(plan, i, column.time_format);
    }
  }
}

void check_columns(const TableScope& scope, const TablePlan& plan) {
  if (plan.columns.size() > limits::kColumns) {
    scope.report(Severity::Error,
                 fmt::format("{} columns are more than the limit of {}", plan.columns.size(),
                             limits::kColumns),
                 "Choose some with include_columns, or turn the table off with enabled: false.");
  }
  std::set<std::string_view> names;
  for (const ColumnPlan& column : plan.columns) {
    if (!names.insert(column.name).second) {
      scope.report(Severity::Error, fmt::format("two columns would be named \"{}\"", column.name),
                   "Exclude or rename one of them.");
    } else if (column.origin == Origin::Source && column.name != column.source_name) {
      scope.report(Severity::Info, fmt::format(R"(column "{}" is named "{}" in PostgreSQL)",
                                               column.source_name, column.name));
    }
  }
}

void require_part(const TableScope& scope, bool is_given, std::string_view part) {
  if (is_given) return;
  scope.report(Severity::Error,
               scope.own.place.say(
                   fmt::format("class {} needs {}", class_name(scope.entry.table_class), part)),
               "Add it, or use class snapshot.");
}

void plan_selector(const TableScope& scope, TablePlan& plan) {
  const CatalogEntry& entry = scope.entry;
  plan.table_class = entry.table_class;
  if (entry.table_class == TableClass::OpenRow) {
    plan.state = live_name(scope, entry.state);
    plan.terminal_states = entry.terminal_states;
    require_part(scope, !entry.state.empty() && !entry.terminal_states.empty(),
                 "state: {column: ..., terminal: [...]}");
    require_replicated(scope, plan, entry.state, "state");
  }
  if (entry.table_class == TableClass::FollowParent) {
    require_part(scope, entry.parent.has_value(), "a parent");
    plan.parent = entry.parent;
    if (plan.parent) plan.parent->column = live_name(scope, plan.parent->column);
  } else if (entry.table_class != TableClass::Snapshot) {
    require_part(scope, !entry.cursor.empty(), "a cursor");
    plan.cursor = live_name(scope, entry.cursor);
  }
  if (plan.cursor.empty()) return;
  if (std::ranges::count(entry.key, entry.cursor) == 0) {
    require_replicated(scope, plan, entry.cursor, "cursor");
  }
  const SourceColumn& cursor = *scope.source.find(plan.cursor);
  plan.cursor_is_time =
      scope.holds_times(cursor) || type_for_declaration(cursor.declared_type) == Type::Text;
}

}  // namespace

void TableScope::report(Severity severity, std::string message, std::string hint) const {
  findings.push_back({severity, source.name, std::move(message), std::move(hint)});
}

const SourceColumn* TableScope::column(const Named& named, Severity if_missing) const {
  const SourceColumn* found = find_by_name(source.columns, named.name);
  if (found == nullptr) {
    report(if_missing, named.place.say(fmt::format("there is no column \"{}\"", named.name)),
           suggest(named.name, names_of(source.columns)));
  }
  return found;
}

bool TableScope::holds_times(const SourceColumn& column) const {
  const auto names_time = [](std::string_view type) { return is_time(type_for_declaration(type)); };
  return names_time(column.declared_type) || stated_time_format(column) != TimeFormat() ||
         same_name(column.name, entry.time_column) ||
         std::ranges::any_of(own.types, [&](const TypeOverride& given) {
           return same_name(given.column.name, column.name) && names_time(given.type);
         });
}

TimeFormat TableScope::stated_time_format(const SourceColumn& column) const {
  for (const auto& [named, unit] : own.time_formats) {
    if (same_name(named.name, column.name)) return {unit, TimeFormat::Basis::Stated};
  }
  return {};
}

bool names_rowid(const std::vector<Named>& key, const SourceTable& source) {
  return key.size() == 1 && !source.rowid_name.empty() && source.find(key[0].name) == nullptr &&
         ascii::is_one_of(key[0].name, {"rowid", "_rowid_", "oid"});
}

CatalogEntry entry_for(const Settings& settings, const TableConfig& own,
                       const SourceTable& source) {
  const bool is_apiary = settings.kind == Kind::Apiary;
  const CatalogEntry* built_in = is_apiary ? find_apiary_table(source.name) : nullptr;
  CatalogEntry entry = built_in != nullptr
                           ? *built_in
                           : CatalogEntry{.table = source.name,
                                          .deletes = is_apiary ? Deletes::Mark : Deletes::Mirror,
                                          .key = source.primary_key};
  if (!own.key.empty()) entry.key.clear();
  for (const Named& column : own.key) {
    if (!names_rowid(own.key, source)) entry.key.push_back(column.name);
  }
  if (own.cursor) entry.cursor = own.cursor->name;
  if (own.state) entry.state = own.state->name;
  if (!own.terminal_states.empty()) entry.terminal_states = own.terminal_states;
  if (own.parent) entry.parent = own.parent;
  if (own.time_column) entry.time_column = own.time_column->name;
  if (own.table_class) {
    entry.table_class = *own.table_class;
    if (entry.table_class != TableClass::FollowParent) entry.parent.reset();
    if (entry.table_class == TableClass::Snapshot) entry.cursor.clear();
    if (is_apiary && entry.table_class == TableClass::AppendOnly && source.autoincrement) {
      entry.deletes = Deletes::Keep;
    }
  }
  return entry;
}

void set_time_format(TablePlan& table, size_t column, TimeFormat format) {
  table.columns[column].time_format = format;
  for (ColumnPlan& extra : table.columns) {
    const bool is_copy = extra.parts.size() == 1 && uses(extra, TemplatePart::Form::Row);
    if (is_copy && extra.parts[0].column == column) extra.time_format = format;
  }
  // A number that cannot be read yet must pass the filter, so that the pass comes to decide on it.
  for (Filter& filter : table.filters) {
    if (filter.column != table.columns[column].source_name || !filter.compares_instants) continue;
    filter.time_format = format.is_open() && !filter.null_passes ? TimeFormat() : format;
  }
}

void key_by_rowid(TablePlan& table) {
  const size_t place = column_index(table, Origin::Instance) ? 1 : 0;
  for (ColumnPlan& column : table.columns) {
    for (TemplatePart& part : column.parts)
      part.column += part.form == TemplatePart::Form::Row ? 1 : 0;
  }
  table.columns.insert(
      table.columns.begin() + static_cast<ptrdiff_t>(place),
      {std::string(kRowidColumn), "bigint", Origin::Rowid, table.source.rowid_name});
  table.key = {place};
}

std::string conversion_rules(const TablePlan& table) {
  std::string rules = std::to_string(table.conversion_version);
  const auto add = [&rules](const std::string& column, TimeFormat format) {
    if (format.basis == TimeFormat::Basis::Default) return;
    rules += fmt::format(" {} {} {}", column, unit_name(format.unit),
                         format.basis == TimeFormat::Basis::Stated);
  };
  for (const ColumnPlan& column : table.columns) add(column.name, column.time_format);
  for (const Filter& filter : table.filters) add(filter.column, filter.time_format);
  return rules;
}

TablePlan plan_table(const TableScope& scope) {
  const std::string& wanted = scope.own.target.empty() ? scope.source.name : scope.own.target;
  TablePlan plan{.source = scope.source,
                 .name = target_table_name(wanted, scope.settings),
                 .deletes = deletes_policy(scope),
                 .filters = plan_filters(scope)};
  if (plan.name != wanted) {
    scope.report(Severity::Info, fmt::format("the table is named \"{}\" in PostgreSQL", plan.name));
  }
  if (scope.settings.kind != Kind::Postgres) plan.conversion_version = kConversionVersion;
  plan.key_is_given = !scope.own.key.empty();
  plan_columns(scope, plan);
  check_columns(scope, plan);
  check_exclusions(scope, plan.columns);
  plan_selector(scope, plan);
  plan_retention(scope, plan);
  plan.copies_indexes =
      scope.own.rules.copies_indexes.value_or(scope.config.defaults.copies_indexes.value_or(true));
  if (scope.source.autoincrement) {
    plan.identity = live_names(scope, scope.entry.identity);
    plan.content = live_names(scope, scope.entry.content);
  }
  return plan;
}

}  // namespace pgsink
