#include "sink/relation.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quote.h"

namespace pgsink {
namespace {

Oid safe_role(const std::string& table, Oid table_owner) {
  const Oid user = store().session().user;
  if (store().has_rights_of(table_owner, user)) return user;
  if (store().has_rights_of(user, table_owner)) return table_owner;
  std::string user_name;
  Query("SELECT quote_ident(current_user)").run([&](RowView row) { user_name = row.text(0); });
  throw Error(sqlstate::kInsufficientPrivilege,
              fmt::format("table {} belongs to a role whose rights {} lacks", table, user_name),
              fmt::format("Run ALTER TABLE {} OWNER TO {}, or give the server another schema.",
                          table, user_name),
              "That role's triggers would run with the rights of the server's owner.");
}

}  // namespace

std::string qualified_name(std::string_view schema, std::string_view name) {
  return quote_name(schema) + "." + quote_name(name);
}

std::optional<Relation> Relation::find(const std::string& schema, const std::string& name,
                                       Intent intent) {
  const PgsinkRelation found = store().describe_relation(schema, name, intent == Intent::Write);
  if (found.oid == 0) return std::nullopt;
  Relation relation{.oid = found.oid,
                    .name = qualified_name(schema, name),
                    .plain = found.plain,
                    .row_security = found.row_security,
                    .has_triggers = found.has_triggers,
                    .has_children = found.has_children,
                    .distributed = found.distributed,
                    .storage = found.storage};
  if (!found.is_table) {
    throw Error(sqlstate::kWrongObjectType, fmt::format("{} is not a table", relation.name),
                "Move it away, or set the server's option \"schema\" to another schema.");
  }
  if (found.has_lesser_child) {
    throw Error(
        sqlstate::kInsufficientPrivilege,
        fmt::format("a partition of {} belongs to another role than the table", relation.name),
        "Give every partition the table's owner, with ALTER TABLE ... OWNER TO.",
        "That role's triggers would run with the rights of the table's owner.");
  }
  for (const PgsinkColumn& column : std::span(found.columns, found.column_count)) {
    relation.columns.push_back(
        {column.name, ColumnType(column.type), column.number, column.lz4, column.self_filling});
    const auto position = static_cast<size_t>(column.key_position);
    if (position > relation.primary_key.size()) relation.primary_key.resize(position);
    if (position > 0) relation.primary_key[position - 1] = column.name;
  }
  relation.role = safe_role(relation.name, found.owner);
  return relation;
}

const Relation::Column* Relation::column(std::string_view column_name) const {
  const auto found = std::ranges::find(columns, column_name, &Column::name);
  return found == columns.end() ? nullptr : &*found;
}

Query Relation::query(std::string sql) const {
  Query statement(std::move(sql));
  statement.as(role);
  // Citus needs the parameters' values to choose a shard.
  if (distributed) statement.once();
  return statement;
}

void Relation::as_role(const Body& body) const {
  if (role == store().session().user) {
    body();
  } else {
    store().as_role(role, body);
  }
}

}  // namespace pgsink
