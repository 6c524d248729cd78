#include "source/postgres/wal.h"

#include <fmt/core.h>

namespace pgsink::postgres {

EndedTransactions EndedTransactions::by_now(Connection& source) {
  EndedTransactions ended;
  for (const Record& row :
       source.query("SELECT pg_snapshot_xmax(s), xid FROM pg_current_snapshot() s"
                    " LEFT JOIN pg_snapshot_xip(s) xid ON true")) {
    ended.next = row.oid(0);
    ended.running.push_back(row.oid(1));
  }
  return ended;
}

Lsn visible_end(Connection& source) {
  const Record now =
      source.query_one("SELECT pg_current_wal_insert_lsn(), pg_current_wal_flush_lsn()");
  const Lsn inserted = parse_lsn(now.text(0));
  Lsn flushed = parse_lsn(now.text(1));
  if (flushed >= inserted) return flushed;
  // An asynchronous commit may be among the rest. An empty one of ours makes sure of a flush.
  source.query("SELECT pg_current_xact_id()");
  poll_until(source, "flushed its WAL", [&] {
    flushed = parse_lsn(source.query_one("SELECT pg_current_wal_flush_lsn()").text(0));
    return flushed >= inserted;
  });
  return flushed;
}

void await_visible(Connection& source, uint32_t xid) {
  const std::string running = fmt::format(
      "SELECT FROM pg_locks WHERE transactionid = '{}' AND mode = 'ExclusiveLock'", xid);
  poll_until(source, fmt::format("finished the commit of transaction {}", xid),
             [&] { return source.query(running).empty(); });
}

void await_standbys(Connection& source, Lsn lsn) {
  if (source.version() < kFirstWithFailoverSlots) return;
  const std::string behind = fmt::format(
      R"(SELECT FROM pg_replication_slots WHERE coalesce(restart_lsn, '0/0') < '{}' AND slot_name
= ANY (regexp_split_to_array(lower(current_setting('synchronized_standby_slots')), '[", ]+')))",
      format_lsn(lsn));
  poll_until(source, "sent its WAL to the standbys in synchronized_standby_slots",
             [&] { return source.query(behind).empty(); });
}

}  // namespace pgsink::postgres
