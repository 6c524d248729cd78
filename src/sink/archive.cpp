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

void archive_table(const Target& target, const std::string& table, const std::string& to) {
  require_unclaimed(target, table);
  if (const std::optional<Relation> rows = target.find(table)) {
    if (target.query(rows, "SELECT FROM {table} WHERE {instance} = $1 LIMIT 1")
            .text(to)
            .finds_row()) {
      throw name_taken(to);
    }
    target.query(rows, "UPDATE {table} SET {instance} = $2 WHERE {instance} = $1")
        .text(target.settings().instance)
        .text(to)
        .run();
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
