#include "sink/layout.h"

#include <fmt/core.h>

#include "base/join.h"
#include "base/quote.h"
#include "sink/relation.h"

namespace pgsink {
ColumnType planned_type(const ColumnPlan& column) {
  // A follower asks on every pass, and the parser is slow.
  for (const Type common : {Type::Text, Type::Int8, Type::TimestampTz, Type::Jsonb, Type::Float8,
                            Type::Bool, Type::Bytea}) {
    if (column.type == type_name(common)) return ColumnType::of(type_oid(common));
  }
  return ColumnType::parse(column.type);
}

std::string replica_column_sql(const ColumnPlan& column) {
  const ColumnType type = planned_type(column);
  const bool may_be_large =
      type.form() == Type::Text || type.form() == Type::Bytea || type.form() == Type::Jsonb;
  return fmt::format("{} {}{}", quote_name(column.name), type.name(),
                     may_be_large && store().session().has_lz4 ? " COMPRESSION lz4" : "");
}

std::vector<std::string> primary_key_of(const TablePlan& table) {
  std::vector<std::string> key;
  if (const auto instance = column_index(table, ColumnPlan::Origin::Instance)) {
    key.push_back(table.columns[*instance].name);
  }
  for (const size_t column : table.key) key.push_back(table.columns[column].name);
  return key;
}

std::optional<size_t> target_column_index(const TablePlan& table, const std::string& name) {
  return column_where(table.columns, [&](const ColumnPlan& column) { return column.name == name; });
}

Rows table_name_rows(const std::vector<const TablePlan*>& tables) {
  Rows names({type_oid(Type::Text)});
  for (const TablePlan* table : tables) {
    names.set(names.add(), 0, varlena_datum(table->name, names.arena));
  }
  return names;
}

std::string unsettled_condition(const TablePlan& table) {
  if (table.terminal_states.empty()) return "true";
  const std::string& state = table.columns[column_index(table, table.state).value()].name;
  return fmt::format("({0} IS NULL OR {0}::text NOT IN ({1}))", quote_name(state),
                     join(table.terminal_states, ", ", quote_literal));
}

std::string create_table_sql(const Settings& settings, const TablePlan& table) {
  return fmt::format(
      "CREATE TABLE {} ({}, PRIMARY KEY ({}))", qualified_name(settings.schema, table.name),
      join(table.columns, ", ", replica_column_sql), join(primary_key_of(table), ", ", quote_name));
}

}  // namespace pgsink
