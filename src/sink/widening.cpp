#include "sink/widening.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "base/quote.h"
#include "plan/names.h"
#include "sink/layout.h"

namespace pgsink {
namespace {

std::string first_text(Query& query) {
  std::string text;
  query.run([&](RowView row) { text = row.text(0); });
  return text;
}

std::string obstacle_to_altering(const Relation& relation) {
  if (relation.has_children) return "the table has partitions";
  return first_text(relation
                        .query("SELECT format('the table belongs to role %s', relowner::regrole)"
                               " FROM pg_class WHERE oid = $1::oid"
                               " AND NOT pg_has_role(relowner, 'USAGE')")
                        .integer(relation.oid));
}

// Live rows are compared with the source afterwards, so this is final only for an archive's.
std::string time_of_number_sql(const std::string& number, TimeFormat format) {
  std::string seconds;
  if (const auto count = time_count(format.unit)) {
    seconds = fmt::format("{}::numeric * {} / 1e9 + {}", number, count->nanoseconds,
                          (count->epoch - kUnixEpoch) / kMicrosPerSecond);
  } else {
    seconds = fmt::format("{}::numeric * CASE {} END / 1e9", number,
                          join(kUnixMagnitudes, " ", [&](const Magnitude& magnitude) {
                            return fmt::format("WHEN abs({}::numeric) < {} THEN {}", number,
                                               magnitude.below,
                                               time_count(magnitude.unit).value().nanoseconds);
                          }));
  }
  return fmt::format("CASE WHEN {0} BETWEEN {1} AND {2} THEN to_timestamp({0}) END", seconds,
                     (kFirstInstant - kUnixEpoch) / kMicrosPerSecond,
                     (kLastInstant - kUnixEpoch) / kMicrosPerSecond);
}

std::string conversion_sql(const std::string& name, Type from, Type to, TimeFormat format) {
  if (from == Type::Bool) return conversion_sql(name + "::integer", Type::Int8, to, format);
  if (from == Type::Jsonb) return name + " #>> '{}'";
  if (from == Type::Date && to != Type::Text) return name + "::timestamp AT TIME ZONE 'UTC'";
  if (to == Type::TimestampTz) return time_of_number_sql(name, format);
  // The direct cast from double precision to numeric keeps only 15 digits.
  return fmt::format("{}{}::{}", name, from == Type::Float8 ? "::text" : "", type_name(to));
}

}  // namespace

std::string obstacle_to_widening(const Relation& relation, const Relation::Column& column,
                                 Type to) {
  if (std::string obstacle = obstacle_to_altering(relation); !obstacle.empty()) return obstacle;
  if (to == Type::TimestampTz && base_type(column.type) != Type::Date &&
      std::ranges::count(relation.primary_key, column.name) > 0) {
    return "it is part of the key";
  }
  // PostgreSQL rebuilds plain indexes and unique constraints. Anything else is an expression or a
  // reference that was written for the present type.
  return first_text(
      Query("SELECT pg_describe_object(classid, objid, 0) || ' depends on it' FROM pg_depend"
            " WHERE refclassid = 'pg_class'::regclass AND refobjid = $1::oid AND refobjsubid = $2"
            " AND NOT (classid = 'pg_class'::regclass AND EXISTS (SELECT FROM pg_index"
            "  WHERE indexrelid = objid AND indexprs IS NULL AND indpred IS NULL))"
            " AND NOT (classid = 'pg_constraint'::regclass AND EXISTS (SELECT FROM pg_constraint c"
            "  WHERE c.oid = objid AND contype IN ('p', 'u', 'n'))) LIMIT 1")
          .integer(relation.oid)
          .integer(column.number));
}

std::string obstacle_to_rekeying(const Relation& relation) {
  if (std::string obstacle = obstacle_to_altering(relation); !obstacle.empty()) return obstacle;
  if (relation.row_security) return "the table has row-level security";
  if (relation.distributed) return "the table is distributed";
  return first_text(
      Query("SELECT pg_describe_object(classid, objid, 0) || ' depends on its key'"
            " FROM pg_constraint c JOIN pg_depend ON deptype = 'n' AND (refclassid, refobjid) IN"
            " (('pg_constraint'::regclass, c.oid), ('pg_class'::regclass, conindid))"
            " WHERE conrelid = $1::oid AND contype = 'p' LIMIT 1")
          .integer(relation.oid));
}

std::string widening_sql(const Relation& relation, const Relation::Column& column, Type to,
                         TimeFormat format) {
  const std::string name = quote_name(column.name);
  return fmt::format("ALTER TABLE {} ALTER {} TYPE {} USING {}", relation.name, name, type_name(to),
                     conversion_sql(name, base_type(column.type), to, format));
}

std::string rekeying_sql(const Relation& relation, const TablePlan& table) {
  const std::string constraint = first_text(
      Query("SELECT conname::text FROM pg_constraint WHERE conrelid = $1::oid AND contype = 'p'")
          .integer(relation.oid));
  const std::vector<std::string> key = primary_key_of(table);
  std::string freed;
  for (const std::string& column : relation.primary_key) {
    if (std::ranges::count(key, column) > 0) continue;
    freed += fmt::format(", ALTER {} DROP NOT NULL", quote_name(column));
  }
  return fmt::format(
      "ALTER TABLE {0} ADD COLUMN {1} bigint; UPDATE {0} SET {1} = {2} + "
      "(ctid::text::point)[0]::bigint * 65536 + (ctid::text::point)[1]::bigint; "
      "ALTER TABLE {0} DROP CONSTRAINT {3}{4}; ALTER TABLE {0} ADD PRIMARY KEY ({5}); "
      "CREATE INDEX ON {0} ({6})",
      relation.name, kRowidColumn, -std::numeric_limits<int64_t>::max(), quote_name(constraint),
      freed, join(key, ", ", quote_name), join(relation.primary_key, ", ", quote_name));
}

}  // namespace pgsink
