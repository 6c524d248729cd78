#include "source/postgres/wal.h"

#include <fmt/core.h>

namespace pgsink::postgres {

std::string history_of(Connection& source) {
  const Record row = source.query_one("IDENTIFY_SYSTEM");
  return fmt::format("{}/{}", row.text(0), row.text(1));
}

Lsn visible_end(Connection& source) {
  const Record now =
      source.query_one("SELECT pg_current_wal_insert_lsn(), pg_current_wal_flush_lsn()");
  const Lsn inserted = parse_lsn(now.text(0));
  Lsn flushed = parse_lsn(now.text(1));
  // An asynchronous commit may be among the rest. An empty one of ours makes sure of a flush.
  if (flushed < inserted) source.query("SELECT pg_current_xact_id()");
  while (flushed < inserted) {
    pause_briefly();
    flushed = parse_lsn(source.query_one("SELECT pg_current_wal_flush_lsn()").text(0));
  }
  return flushed;
}

void await_visible(Connection& source, uint32_t xid) {
  const std::string running = fmt::format("SELECT FROM pg_locks WHERE transactionid = '{}'", xid);
  while (!source.query(running + " AND mode = 'ExclusiveLock'").empty()) pause_briefly();
}

}  // namespace pgsink::postgres
