#include "sink/write_counts.h"

#include <fmt/core.h>

namespace pgsink {
namespace {

// An insert into the table itself removes no obstacle, unless the table refers to itself. TRUNCATE
// shows in a table's file number. What every pass and ANALYZE write is left out.
constexpr std::string_view kSums = R"(
  WITH linked AS (
    SELECT confrelid FROM pg_constraint WHERE conrelid = $1::oid AND contype = 'f'
    UNION SELECT conrelid FROM pg_constraint WHERE confrelid = $1::oid
    UNION SELECT unnest('{{pg_constraint, pg_enum, pg_proc}}'::regclass[])::oid)
  SELECT (sum(CASE WHEN oid = ANY (ARRAY(TABLE linked UNION SELECT relid FROM linked, pg_partition_tree(confrelid)))
                     THEN inserted + changed
                   WHEN $2 AND oid = ANY ($1::oid || ARRAY(SELECT relid::oid FROM pg_partition_tree($1::oid)))
                     THEN changed ELSE 0 END))::bigint,
         sum(inserted + changed)::bigint
  FROM pg_class, LATERAL (
    SELECT pg_stat_get_{0}tuples_inserted(oid) + relfilenode::bigint AS inserted,
           pg_stat_get_{0}tuples_updated(oid) + pg_stat_get_{0}tuples_deleted(oid) AS changed) counts
  WHERE relkind IN ('r', 'm') AND NOT relisshared
  AND relname !~ '^(pg_statistic|(apiary|pgsink)_(sync_|quarantine))')";

// A transaction sees the statistics as they were when it first asked.
void forget_statistics() { Query("SELECT pg_stat_clear_snapshot()").run(); }

}  // namespace

WriteCounts WriteCounts::read(const TargetTable& table, bool watches_own_rows, By by) {
  if (by == By::Reported) forget_statistics();
  WriteCounts counts;
  Query(fmt::format(kSums, by == By::Reported ? "" : "xact_"))
      .integer(table.relation().oid)
      .boolean(watches_own_rows)
      .run([&](RowView row) {
        counts = {row.values[0], row.values[1]};
      });
  return counts;
}

// A session whose state we may not see counts as active.
bool may_have_unreported_writes(Instant since) {
  forget_statistics();
  return Query(
             "SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid <> "
             "pg_backend_pid()"
             " AND backend_type IS DISTINCT FROM 'autovacuum worker' AND (state IS DISTINCT FROM "
             "'idle'"
             " OR state_change > greatest($1, clock_timestamp() - interval '15 s'))")
      .instant(since)
      .finds_row();
}

}  // namespace pgsink
