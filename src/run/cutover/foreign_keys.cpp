#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "run/cutover/table.h"

namespace pgsink::cutover {
namespace {

using Names = std::vector<std::string>;

constexpr int kRowsShown = 10;

// The pragma gives one of five fixed phrases, which PostgreSQL spells the same way.
std::string actions_of(const ForeignKeyDefinition& key) {
  const auto clause = [](std::string_view event, std::string_view action) {
    return action == "NO ACTION" ? "" : fmt::format(" ON {} {}", event, action);
  };
  return clause("UPDATE", key.on_update) + clause("DELETE", key.on_delete) +
         (key.deferred ? " DEFERRABLE INITIALLY DEFERRED" : "");
}

std::string describe_orphans(const Table& child, const Names& columns, const Relation& parent,
                             const Names& parent_columns) {
  Names shown = child.names(child.plan.source.primary_key).value_or(Names());
  for (const std::string& column : columns) {
    if (std::ranges::count(shown, column) == 0) shown.push_back(column);
  }
  const auto row_of = [](std::string_view alias, const Names& names) {
    return fmt::format("ROW({})", join(names, ", ", [&](const std::string& name) {
                         return fmt::format("{}.{}", alias, name);
                       }));
  };
  int64_t count = 0;
  Names rows;
  const Relation& relation = child.steps.relation();
  relation
      .query(fmt::format("SELECT count(*) OVER (), {0}::text FROM {1} c WHERE {2} IS NOT NULL AND"
                         " NOT EXISTS (SELECT FROM {3} p WHERE {4} = {2}) ORDER BY {0} LIMIT {5}",
                         row_of("c", shown), relation.name, row_of("c", columns), parent.name,
                         row_of("p", parent_columns), kRowsShown))
      .once()
      .run([&](RowView row) {
        count = row.integer(0);
        rows.push_back(row.text(1));
      });
  return fmt::format("{} row(s) have no parent: ({}) = {}{}", count, join(shown, ", "),
                     join(rows, ", "), count > kRowsShown ? ", ..." : "");
}

void add_foreign_key(Table& child, const ForeignKeyDefinition& key,
                     const std::vector<Table>& tables) {
  const auto parent = std::ranges::find_if(
      tables, [&](const Table& table) { return same_name(table.plan.source.name, key.parent); });
  const std::optional<Names> columns = child.names(key.columns);
  std::optional<Names> parent_columns;
  if (parent != tables.end()) {
    parent_columns = parent->names(key.parent_columns.empty() ? parent->plan.source.primary_key
                                                              : key.parent_columns);
  }
  if (!columns || !parent_columns || parent_columns->empty()) {
    return child.steps.leave(fmt::format(
        "a table or column is missing: FOREIGN KEY ({}) REFERENCES {} ({}){}",
        join(key.columns, ", "), key.parent, join(key.parent_columns, ", "), actions_of(key)));
  }
  const Relation& referenced = parent->steps.relation();
  const std::string statement = child.steps.alter(
      fmt::format("ADD FOREIGN KEY ({}) REFERENCES {} ({}){}", join(*columns, ", "),
                  referenced.name, join(*parent_columns, ", "), actions_of(key)));
  if (const std::optional<Error> error = child.steps.attempt(statement)) {
    child.steps.leave(statement,
                      error->sqlstate == sqlstate::kForeignKeyViolation
                          ? describe_orphans(child, *columns, referenced, *parent_columns)
                          : reason_of(*error));
  }
}

}  // namespace

void add_foreign_keys(Table& table, const std::vector<Table>& tables) {
  for (const ForeignKeyDefinition& key : table.definition.foreign_keys) {
    add_foreign_key(table, key, tables);
  }
}

}  // namespace pgsink::cutover
