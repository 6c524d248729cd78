#include "sink/archive.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/join.h"
#include "base/quote.h"
#include "plan/plan_lookup.h"
#include "sink/digest_table.h"
#include "sink/table_state.h"

namespace pgsink {
namespace {

constexpr std::string_view kCost = "cost_usd";

Error name_taken(const std::string& instance) {
  return {sqlstate::kDuplicateObject, fmt::format("instance \"{}\" is already in use", instance),
          "Give archive_as a name that no server and no rows in this schema have."};
}

void require_free(const Settings& ours, const std::string& instance) {
  if (!ours.has_instance_column) {
    throw Error(sqlstate::kInvalidParameter,
                fmt::format("the tables of server \"{}\" have no instance column", ours.server),
                "Leave out archive_as. To keep the old rows, rename the schema first.");
  }
  if (instance.find_first_not_of(" \t\r\n") == std::string::npos) {
    throw Error(sqlstate::kInvalidParameter, "archive_as is blank", "Give it an instance name.");
  }
  const auto uses_it = [&](const Server& other) {
    return other.settings.schema == ours.schema && other.settings.instance == instance;
  };
  if (std::ranges::any_of(all_servers(), uses_it)) throw name_taken(instance);
}

void rename_instance(const Target& target, const Relation& table, const std::string& to) {
  const std::string instance = target.settings().instance_column();
  const auto run = [&](const std::string& sql) {
    table.query(sql).text(target.settings().instance).text(to).run();
  };
  if (!table.distributed) {
    return run(fmt::format("UPDATE {0} SET {1} = $2 WHERE {1} = $1", table.name, instance));
  }
  // Citus does not move a row to another shard.
  std::string others;
  Query(
      "SELECT string_agg(format(', %I', attname), '') FROM pg_attribute WHERE attrelid = $1::oid"
      " AND attnum > 0 AND NOT attisdropped AND attgenerated = '' AND attname <> $2")
      .integer(table.oid)
      .text(instance)
      .run([&](RowView row) { others = row.text(0); });
  run(fmt::format(
      "INSERT INTO {0} ({1}{2}) OVERRIDING SYSTEM VALUE SELECT $2{2} FROM {0} WHERE {1} = $1",
      table.name, instance, others));
  run(fmt::format("DELETE FROM {} WHERE {} = $1", table.name, instance));
}

void archive_table(const Target& target, const std::string& table, const std::string& to) {
  require_unclaimed(target, table);
  if (const std::optional<Relation> rows = target.find(table)) {
    if (target.query(rows, "SELECT FROM {table} WHERE {instance} = $1 LIMIT 1")
            .text(to)
            .finds_row()) {
      throw name_taken(to);
    }
    rename_instance(target, *rows, to);
  }
  constexpr std::string_view kOurs = " WHERE {instance} = $1 AND table_name = $2";
  target.query(target.quarantine, "UPDATE {table} SET {instance} = $3" + std::string(kOurs), table)
      .text(to)
      .run();
  target.query(target.tables, "DELETE FROM {table}" + std::string(kOurs), table).run();
  DigestTable(target).clear(table);
}

std::string same_key(const TablePlan& table) {
  return join(table.key, " AND ", [&](size_t column) {
    return fmt::format("a.{0} = l.{0}", quote_name(table.columns[column].name));
  });
}

bool has_cost(const Settings& settings, const TablePlan& table) {
  return settings.kind == Kind::Apiary && column_index(table, std::string(kCost));
}

// The columns in which two rows with one key agree if they are the same row.
std::set<std::string> identifying_columns(const Settings& settings, const TablePlan& table) {
  std::set<std::string> columns;
  const auto add = [&](const std::vector<std::string>& source_names) {
    for (const std::string& name : source_names) {
      if (const auto column = column_index(table, name))
        columns.insert(table.columns[*column].name);
    }
  };
  add(table.identity);
  // In doubt a log line is better kept twice than lost, but a run must not be counted twice.
  if (!has_cost(settings, table) || columns.empty()) add(table.content);
  if (!columns.empty()) return columns;
  if (settings.kind == Kind::Apiary && !table.time_column.empty()) return {table.time_column};
  // Nothing else tells an updated row from another one under the same key.
  for (const ColumnPlan& column : table.columns) {
    if (column.origin == ColumnPlan::Origin::Source) columns.insert(column.name);
  }
  return columns;
}

// Whether the loaded row `l` continues the archived row `a`.
std::string continues(const Settings& settings, const TablePlan& table) {
  std::string sql = same_key(table);
  for (const std::string& name : identifying_columns(settings, table)) {
    sql += fmt::format(" AND (a.{0} IS NULL OR a.{0}::text = l.{0}::text)", quote_name(name));
  }
  // A run that was paid for after the backup was taken has its cost only in the archive.
  if (has_cost(settings, table)) {
    sql += fmt::format(" AND (coalesce(a.{0}::float8, 0) = 0 OR l.{0}::float8 <> 0)", kCost);
  }
  return sql;
}

// The archived row is updated rather than replaced, which keeps the user's own columns and whatever
// refers to it.
std::string moving_back_sql(const Settings& settings, const TablePlan& table,
                            const Relation& rows) {
  const std::string assignments = join(table.columns, ", ", [](const ColumnPlan& column) {
    return fmt::format("{0} = l.{0}", quote_name(column.name));
  });
  return fmt::format(
      "WITH loaded AS (DELETE FROM {0} l USING {0} a WHERE l.{1} = $1 AND a.{1} = $2"
      " AND {2} RETURNING l.*) UPDATE {0} a SET {3} FROM loaded l WHERE a.{1} = $2 AND {4}",
      rows.name, settings.instance_column(), continues(settings, table), assignments,
      same_key(table));
}

// Citus neither moves a row nor joins two shards, so there the loaded row stays.
std::string deleting_archived_sql(const Settings& settings, const TablePlan& table,
                                  const Relation& rows) {
  std::set<std::string> columns = identifying_columns(settings, table);
  for (const size_t column : table.key) columns.insert(table.columns[column].name);
  if (has_cost(settings, table)) columns.emplace(kCost);
  return fmt::format(
      "WITH l AS MATERIALIZED (SELECT {3} FROM {0} WHERE {1} = $1) DELETE FROM {0} a USING l WHERE "
      "a.{1} = $2 AND {2}",
      rows.name, settings.instance_column(), continues(settings, table),
      join(columns, ", ", quote_name));
}

void take_back(const Target& target, const TablePlan& table, const std::string& archive) {
  const std::optional<Relation> rows = target.find(table.name);
  if (!rows) return;
  const auto sql = rows->distributed ? deleting_archived_sql : moving_back_sql;
  rows->query(sql(target.settings(), table, *rows))
      .text(target.settings().instance)
      .text(archive)
      .once()
      .run();
  target
      .query(target.quarantine,
             "DELETE FROM {table} a USING {table} l WHERE l.{instance} = $1 AND a.{instance} = $3"
             " AND l.table_name = $2 AND (a.table_name, a.row_key, a.row_data) = ($2, l.row_key, "
             "l.row_data)",
             table.name)
      .text(archive)
      .run();
}

}  // namespace

void archive_rows(const Target& target, const Plan& plan, const std::string& archive_instance) {
  require_free(target.settings(), archive_instance);
  // The plan alone would miss a table that was turned off; the state, one that was adopted.
  std::set<std::string> tables;
  for (const TablePlan& table : plan.tables) tables.insert(table.name);
  for (const auto& [table, state] : read_table_states(target)) {
    if (state.server.empty() || state.server == target.server().name()) tables.insert(table);
  }
  for (const std::string& table : tables) archive_table(target, table, archive_instance);
  target
      .query(target.files ? target.files : target.sources,
             "UPDATE {table} SET archived_instances = $3 || array_remove(archived_instances, $3) "
             "WHERE server = $1 AND {instance} = $2")
      .text(target.server().name())
      .text(target.settings().instance)
      .text(archive_instance)
      .run();
}

void take_back_continued_rows(const Target& target, const TablePlans& tables) {
  for (const std::string& archive : own_instances(target)) {
    if (archive == target.settings().instance) continue;
    for (const TablePlan* table : tables) take_back(target, *table, archive);
  }
}

std::vector<std::string> own_instances(const Target& target) {
  const Settings& settings = target.settings();
  std::vector<std::string> instances;
  if (!settings.is_file_set()) instances.push_back(settings.instance);
  const std::optional<Relation>& owners =
      settings.databases.empty() ? target.sources : target.files;
  if (!settings.has_instance_column || !target.tables || !owners ||
      !owners->column("archived_instances")) {
    return instances;
  }
  // A name that has a state has since been given to a server.
  target
      .query(owners,
             "SELECT {instance} FROM {table} WHERE server = $1 AND $3 AND position IS NOT NULL"
             " UNION ALL SELECT name FROM {table} s, unnest(archived_instances) name"
             " WHERE server = $1 AND (s.{instance} = $2 OR $3)"
             " AND NOT EXISTS (SELECT FROM {tables} t WHERE t.{instance} = name)")
      .text(target.server().name())
      .text(settings.instance)
      .boolean(settings.is_file_set())
      .run([&](RowView row) { instances.push_back(row.text(0)); });
  return instances;
}

}  // namespace pgsink
