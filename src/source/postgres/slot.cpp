#include "source/postgres/slot.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quote.h"
#include "sink/store.h"
#include "source/postgres/wal.h"

namespace pgsink::postgres {
namespace {

constexpr std::string_view kObjectInUse = "55006";
constexpr int64_t kMegabyte = 1 << 20;

std::string eviction_sql(const std::string& slot) {
  return "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = " +
         quote_literal(slot);
}

std::string drop_slot_sql(const std::string& slot) {
  return "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = " +
         quote_literal(slot);
}

}  // namespace

std::string slot_name(std::string identity) {
  std::ranges::replace(identity, '/', '_');
  return "pgsink_" + identity;
}

std::string removal_sql(const std::string& slot) {
  return fmt::format("{}; DROP PUBLICATION IF EXISTS {};", drop_slot_sql(slot), quote_name(slot));
}

NeedsReload needs_reload(const std::string& server, const std::string& cause) {
  return {sqlstate::kNotInPrerequisiteState,
          fmt::format("server \"{}\" needs a reload: {}", server, cause),
          fmt::format("Run SELECT pgsink_reload({}).", quote_literal(server))};
}

// to_jsonb reads the columns that only later versions have.
SlotStatus Slot::status() const {
  const Record row = source_.query_one(fmt::format(R"(
SELECT s.slot_name IS NOT NULL,
  s.plugin = 'pgoutput' AND s.database = current_database() AND s.wal_status <> 'lost'
    AND to_jsonb(s) ->> 'invalidation_reason' IS NULL,
  s.active, to_jsonb(s) ->> 'failover' = 'true', s.confirmed_flush_lsn, flushed - s.restart_lsn,
  s.safe_wal_size, pg_size_bytes(current_setting('max_slot_wal_keep_size')), flushed,
  ('x' || left(pg_walfile_name(flushed), 8))::bit(32)::int8
FROM pg_current_wal_flush_lsn() flushed LEFT JOIN pg_replication_slots s ON s.slot_name = {})",
                                                   quote_literal(name_)));
  return {row.flag(0),
          row.flag(1),
          row.flag(2),
          row.flag(3),
          parse_lsn(row.text(4)),
          row.integer(5),
          row.integer(6),
          row.integer(7),
          parse_lsn(row.text(8)),
          row.oid(9)};
}

std::optional<Finding> Slot::retention_warning(const SlotStatus& status) const {
  if (!status.usable || status.limit_bytes <= 0) return std::nullopt;
  // The source counts safe_wal_size in whole segments, so the smaller of the two figures is used.
  const int64_t spare = std::min(status.spare_bytes, status.limit_bytes - status.retained_bytes);
  if (spare > status.limit_bytes / 4) return std::nullopt;
  return Finding{Severity::Warning, "",
                 fmt::format("slot \"{}\" of server \"{}\" retains {} MB of WAL, and the source "
                             "gives it up at {} MB",
                             name_, source_.login().server, status.retained_bytes / kMegabyte,
                             status.limit_bytes / kMegabyte),
                 "Run passes more often, end long transactions on the source, or raise its "
                 "max_slot_wal_keep_size."};
}

void Slot::list_orphans(const Server& server, Findings& findings) const {
  const std::string base = slot_name(server.identity());
  const std::string this_database = base.substr(0, base.rfind('_') + 1);
  const std::vector<Server> servers = all_servers();
  for (const Record& row : source_.query(
           "SELECT slot_name FROM pg_replication_slots WHERE NOT active AND slot_name ^@ 'pgsink_'"
           " UNION SELECT pubname FROM pg_publication WHERE pubname ^@ 'pgsink_'"
           " AND pubname NOT IN (SELECT slot_name FROM pg_replication_slots) ORDER BY 1")) {
    const std::string& slot = row.text(0);
    const auto named = std::ranges::find_if(servers, [&](const Server& other) {
      return (slot + '_').starts_with(slot_name(other.identity()) + '_');
    });
    // One that has our identifiers but not our name is that of a physical copy, or its original.
    if (slot == name_ || (named != servers.end() && named->oid != server.oid)) continue;
    if (named == servers.end() && slot.starts_with(this_database)) {
      findings.push_back(
          {Severity::Warning, "",
           fmt::format("\"{}\" on the source is the orphan of a dropped server", slot),
           "On the source, run " + removal_sql(slot)});
    } else {
      findings.push_back({Severity::Info, "",
                          fmt::format("\"{}\" on the source is idle, and belongs to another "
                                      "target or is an orphan",
                                      slot),
                          "If that target is gone, run on the source " + removal_sql(slot)});
    }
  }
}

void Slot::confirm(const SlotStatus& status, Lsn durable) const {
  if (source_.version() >= kFirstWithFailoverSlots && !status.failover) {
    source_.query(fmt::format("ALTER_REPLICATION_SLOT {} (FAILOVER true)", quote_name(name_)));
  }
  source_.long_query(advance_sql(name_, std::max(durable, status.confirmed)));
}

void Slot::evict_reader() const { source_.query(eviction_sql(name_)); }

void Slot::drop() const { run_once_free(drop_slot_sql(name_)); }

void Slot::drop_with_publication() const { run_once_free(removal_sql(name_)); }

void Slot::run_once_free(const std::string& sql) const {
  poll_until(source_, fmt::format("let go of slot \"{}\"", name_), [&] {
    try {
      source_.query(eviction_sql(name_) + "; " + sql);
      return true;
    } catch (const SourceError& error) {
      if (error.sqlstate != kObjectInUse) throw;
      return false;
    }
  });
}

void drop_on_abort(const Login& login, const std::string& slot) {
  store().on_abort([=] { Connection(login, Connection::Use::CleanUp).query(removal_sql(slot)); });
}

std::string temporary_slot_name(const Connection& source, const std::string& lasting) {
  return fmt::format("{}_{}", lasting, source.source_pid());
}

void copy_slot(Connection& source, const std::string& from, const std::string& to,
               Lifetime lifetime) {
  source.query(fmt::format("SELECT pg_copy_logical_replication_slot({}, {}, {})",
                           quote_literal(from), quote_literal(to),
                           lifetime == Lifetime::Temporary));
}

std::string advance_sql(const std::string& slot, Lsn to) {
  return fmt::format("SELECT pg_replication_slot_advance({}, '{}')", quote_literal(slot),
                     format_lsn(to));
}

}  // namespace pgsink::postgres
