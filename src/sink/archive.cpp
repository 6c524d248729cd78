#include "sink/archive.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "sink/digest_table.h"
#include "sink/table_state.h"

namespace pgsink {
namespace {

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
}

}  // namespace pgsink
