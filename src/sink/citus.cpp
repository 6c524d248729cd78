#include "sink/citus.h"

#include <fmt/core.h>

#include <string>
#include <unordered_map>

#include "base/quote.h"
#include "plan/plan_lookup.h"

namespace pgsink {
namespace {

// Empty for a table with a single shard. To change it, Citus makes a new table.
const std::string& distribution_column(Oid table) {
  thread_local std::unordered_map<Oid, std::string> known;
  if (const auto found = known.find(table); found != known.end()) return found->second;
  std::string column;
  Query(
      "SELECT column_to_column_name(logicalrelid, partkey) FROM pg_dist_partition"
      " WHERE logicalrelid = $1::oid::regclass AND partkey IS NOT NULL")
      .integer(table)
      .run([&](RowView row) { column = row.text(0); });
  return known[table] = column;
}

}  // namespace

std::string distribute_sql(const Settings& settings, const TablePlan& table) {
  // By default Citus would start a new group whenever citus.shard_count has changed.
  return fmt::format(
      "SELECT create_distributed_table({0}, {1}, colocate_with => coalesce(("
      "SELECT min(logicalrelid::text) FROM pg_dist_partition JOIN pg_class c ON c.oid = "
      "logicalrelid WHERE relnamespace = {2}::regnamespace AND partkey IS NOT NULL"
      " AND column_to_column_name(logicalrelid, partkey) = {1}), 'default'))",
      quote_literal(qualified_name(settings.schema, table.name)),
      quote_literal(settings.instance_column()), quote_literal(quote_name(settings.schema)));
}

void require_citus(const Settings& settings) {
  if (Query("SELECT FROM pg_extension WHERE extname = 'citus'").finds_row()) return;
  throw Error(sqlstate::kNotInPrerequisiteState,
              fmt::format("server \"{}\" is to distribute its tables, but the database lacks Citus",
                          settings.server),
              "Run CREATE EXTENSION citus on the coordinator, or turn \"distribute\" off.");
}

bool is_in_one_shard(const TargetTable& table) {
  if (!table.relation().distributed) return true;
  const std::string& column = distribution_column(table.relation().oid);
  const auto instance = column_index(table.plan(), ColumnPlan::Origin::Instance);
  return column.empty() || (instance && table.plan().columns[*instance].name == column);
}

}  // namespace pgsink
