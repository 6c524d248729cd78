#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/arena.h"
#include "plan/exclusions.h"
#include "plan/names.h"
#include "plan/plan_lookup.h"
#include "plan/spelling.h"
#include "plan/table_plan.h"
#include "values/column_values.h"
#include "values/convert.h"
#include "values/type.h"

namespace pgsink {
namespace {

using Origin = ColumnPlan::Origin;
using Columns = std::vector<const SourceColumn*>;

bool contains(const Columns& columns, const SourceColumn* column) {
  return std::ranges::find(columns, column) != columns.end();
}

Columns included_columns(const TableScope& scope) {
  Columns included;
  for (const Named& named : scope.own.include_columns) {
    const SourceColumn* column = scope.column(named);
    if (column != nullptr && !contains(included, column)) included.push_back(column);
  }
  if (!scope.own.include_columns.empty()) return included;
  for (const SourceColumn& column : scope.source.columns) included.push_back(&column);
  for (const auto& secret : scope.entry.secrets) std::erase(included, scope.source.find(secret));
  return included;
}

struct ColumnType {
  std::string_view name;
  bool text_will_do = false;
};

std::map<const SourceColumn*, ColumnType> overridden_types(const TableScope& scope) {
  const std::string_view jsonb = type_name(Type::Jsonb);
  std::map<const SourceColumn*, ColumnType> types;
  for (const auto& name : scope.entry.json) types[scope.source.find(name)] = {jsonb};
  for (const auto& name : scope.entry.json_once_text)
    types[scope.source.find(name)] = {jsonb, true};
  for (const auto& named : scope.own.json_columns) {
    types[scope.column(named, Severity::Warning)] = {jsonb};
  }
  for (const auto& stated : scope.own.time_formats) {
    types[scope.column(stated.column)] = {type_name(Type::TimestampTz)};
  }
  for (const auto& [named, type] : scope.own.types) types[scope.column(named)] = {type};
  return types;
}

ColumnType mapped_type(const TableScope& scope, const SourceColumn& column) {
  if (scope.settings.kind == Kind::Postgres) return {column.declared_type};
  if (scope.settings.kind == Kind::Apiary) {
    return {type_name(type_for_declaration(column.declared_type))};
  }
  return {type_name(type_suggested_by(column.declared_type))};
}

std::vector<Type> first_wider_types(const TableScope& scope, const SourceColumn& column) {
  const bool is_rowid = scope.source.key_is_rowid && column.name == scope.source.rowid_name;
  if (scope.settings.kind != Kind::Sqlite || is_rowid) return {};
  return wider_types(type_suggested_by(column.declared_type), is_vague(column.declared_type),
                     false);
}

// Throws where the piece cannot be resolved.
TemplatePart resolve_piece(const TableScope& scope, const Piece& piece,
                           const std::vector<ColumnPlan>& columns) {
  using Form = TemplatePart::Form;
  switch (piece.form) {
    case Piece::Form::Text:
      return {Form::Text, piece.text};
    case Piece::Form::Table:
      return {Form::Text, scope.source.name};
    case Piece::Form::Instance:
      return {Form::Text, scope.settings.instance};
    case Piece::Form::Env:
      return {Form::Text, environment_value(piece.text)};
    case Piece::Form::Now:
      return {Form::Now};
    case Piece::Form::Row:
      break;
  }
  const SourceColumn* column = find_by_name(scope.source.columns, piece.text);
  if (column == nullptr) {
    throw Error(sqlstate::kUndefinedColumn, fmt::format("${{row.{}}} names no column", piece.text),
                suggest(piece.text, names_of(scope.source.columns)));
  }
  if (const auto position = column_index(columns, column->name)) return {Form::Row, "", *position};
  throw Error(sqlstate::kUndefinedColumn,
              fmt::format("${{row.{}}} names a column that is not replicated", piece.text),
              "An excluded column must reach PostgreSQL nowhere. Include it, or remove the field.");
}

std::vector<TemplatePart> resolve_pieces(const TableScope& scope, const ExtraField& extra,
                                         const std::vector<ColumnPlan>& columns) {
  constexpr auto kText = TemplatePart::Form::Text;
  std::vector<TemplatePart> parts;
  for (const Piece& piece : extra.pieces) {
    TemplatePart part = resolve_piece(scope, piece, columns);
    if (part.form == kText && !parts.empty() && parts.back().form == kText) {
      parts.back().text += part.text;
    } else {
      parts.push_back(std::move(part));
    }
  }
  if (parts.empty()) parts.emplace_back();
  return parts;
}

// Otherwise every row would be refused.
void require_fit(const std::vector<TemplatePart>& parts, Type type) {
  if (type == Type::Text) return;
  std::string sample;
  for (const TemplatePart& part : parts) {
    if (part.form == TemplatePart::Form::Row) return;
    sample += part.form == TemplatePart::Form::Now ? format_rfc3339(current_instant()) : part.text;
  }
  Arena arena;
  if (convert(RawValue::of_text(sample), type, arena).outcome == Outcome::Clean) return;
  throw Error(sqlstate::kDataException, fmt::format("the value does not fit {}", type_name(type)),
              "Correct the value or the type.");
}

void require_free_name(const TableScope& scope, const ExtraField& extra) {
  if (scope.source.find(extra.name) != nullptr) {
    throw Error(sqlstate::kDuplicateObject, "the source has a column of that name",
                "Rename the extra field.");
  }
  if (target_column_name(extra.name, scope.settings) != extra.name) {
    throw Error(sqlstate::kDuplicateObject, "PostgreSQL or pgsink uses that name itself",
                "Rename the extra field.");
  }
}

bool restates_instance_column(const TableScope& scope, const ExtraField& extra,
                              const std::vector<TemplatePart>& parts) {
  return scope.settings.has_instance_column &&
         same_name(extra.name, scope.settings.instance_column()) && parts.size() == 1 &&
         parts.front().text == scope.settings.instance;
}

// Such a full-text table reads its values from the columns of the same names.
void drop_columns_hidden_in_content(const TableScope& scope, Columns& selected) {
  if (scope.source.content_table.empty() || !scope.own.include_columns.empty()) return;
  const TableConfig* content = scope.config.find(scope.source.content_table);
  if (content == nullptr) return;
  std::erase_if(selected, [&](const SourceColumn* column) {
    const std::vector<Named>& included = content->include_columns;
    return find_by_name(content->rules.exclude_columns, column->name) != nullptr ||
           (!included.empty() && find_by_name(included, column->name) == nullptr);
  });
}

}  // namespace

std::vector<ColumnPlan> select_columns(const TableScope& scope) {
  Columns selected = included_columns(scope);
  for (const Rules* rules : {&scope.config.defaults, &scope.own.rules}) {
    for (const Named& named : rules->exclude_columns) {
      std::erase(selected, find_by_name(scope.source.columns, named.name));
    }
  }
  drop_columns_hidden_in_content(scope, selected);
  const auto types = overridden_types(scope);
  std::vector<ColumnPlan> columns;
  columns.reserve(selected.size());
  for (const SourceColumn* column : selected) {
    const auto given = types.find(column);
    const ColumnType type = given == types.end() ? mapped_type(scope, *column) : given->second;
    columns.push_back({.name = target_column_name(column->name, scope.settings),
                       .type = std::string(type.name),
                       .source_name = column->name,
                       .text_will_do = type.text_will_do,
                       .time_format = scope.stated_time_format(*column),
                       .type_is_given = given != types.end()});
    if (given == types.end()) columns.back().may_become = first_wider_types(scope, *column);
  }
  return columns;
}

void check_exclusions(const TableScope& scope, const std::vector<ColumnPlan>& columns) {
  if (scope.own.rules.exclude_columns.empty()) return;
  ExclusionCheck check;
  check.allow(names_of(scope.source.columns));
  check.allow(names_of(scope.source.unreadable_columns));
  check.allow(scope.entry);
  check.note_copied(columns);
  check.run(scope.own.rules.exclude_columns, scope.source.name, scope.findings);
}

void add_extra_fields(const TableScope& scope, std::vector<ColumnPlan>& columns) {
  std::map<std::string_view, const ExtraField*> by_name;
  for (const Rules* rules : {&scope.config.defaults, &scope.own.rules}) {
    for (const ExtraField& extra : rules->extra_fields) by_name[extra.name] = &extra;
  }
  for (const auto& [name, extra] : by_name) {
    try {
      auto parts = resolve_pieces(scope, *extra, columns);
      if (restates_instance_column(scope, *extra, parts)) continue;
      require_free_name(scope, *extra);
      require_fit(parts, extra->type);
      columns.push_back(
          {extra->name, std::string(type_name(extra->type)), Origin::Extra, "", std::move(parts)});
    } catch (const Error& error) {
      scope.report(Severity::Error, extra->place.say(error.message), error.hint);
    }
  }
}

}  // namespace pgsink
