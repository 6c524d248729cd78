#include "source/postgres/slot.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quote.h"
#include "sink/store.h"

namespace pgsink::postgres {
namespace {

constexpr std::string_view kObjectInUse = "55006";
constexpr int64_t kMegabyte = 1 << 20;

// Queued behind a long lock, our DDL would hold up the source's own.
constexpr std::string_view kShortWait = "SET LOCAL lock_timeout = '10s';";

}  // namespace

std::string slot_name(std::string identity) {
  std::ranges::replace(identity, '/', '_');
  return "pgsink_" + identity;
}

std::string removal_sql(const std::string& slot) {
  return fmt::format(
      "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = {};"
      " DROP PUBLICATION IF EXISTS {};",
      quote_literal(slot), quote_name(slot));
}

NeedsReload needs_reload(const std::string& server, const std::string& cause,
                         const std::string& first) {
  return {sqlstate::kNotInPrerequisiteState,
          fmt::format("server \"{}\" needs a reload: {}", server, cause),
          fmt::format("{}Run SELECT pgsink_reload({}).", first, quote_literal(server))};
}

SlotStatus Slot::status() const {
  const Record row = source_.query_one(fmt::format(R"(
SELECT s.slot_name IS NOT NULL,
  s.plugin = 'pgoutput' AND s.database = current_database() AND s.wal_status <> 'lost'
    AND to_jsonb(s) ->> 'invalidation_reason' IS NULL,
  s.active, s.confirmed_flush_lsn, flushed - s.restart_lsn, s.safe_wal_size,
  pg_size_bytes(current_setting('max_slot_wal_keep_size')),
  (SELECT oid FROM pg_publication WHERE pubname = {0}
   AND pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot), flushed
FROM pg_current_wal_flush_lsn() flushed LEFT JOIN pg_replication_slots s ON s.slot_name = {0})",
                                                   quote_literal(name_)));
  return {row.flag(0),    row.flag(1),    row.flag(2), parse_lsn(row.text(3)), row.integer(4),
          row.integer(5), row.integer(6), row.oid(7),  parse_lsn(row.text(8))};
}

void Slot::require_continuity(const SlotStatus& status,
                              const std::optional<Position>& position) const {
  if (!position) {
    if (!status.exists) return;
    throw NeedsReload(
        sqlstate::kDuplicateObject,
        fmt::format("slot \"{}\" is left over on the source of server \"{}\"", name_, server_),
        fmt::format("Run SELECT pgsink_reload({}), which replaces it.", quote_literal(server_)),
        "The target holds no position in it: a load crashed as it ended, or its state was "
        "dropped.");
  }
  const auto require = [&](bool holds, fmt::format_string<const std::string&> cause) {
    if (!holds) throw needs_reload(server_, fmt::format(cause, name_));
  };
  if (position->slot != name_) {
    throw needs_reload(server_, fmt::format("its rows came through slot \"{}\", which is that of "
                                            "a server that was dropped, or dumped to make this one",
                                            position->slot));
  }
  require(status.exists, "slot \"{}\" is missing from the source");
  require(status.usable, "slot \"{}\" was invalidated, and the WAL that it needs is gone");
  require(status.confirmed <= position->applied,
          "slot \"{}\" has moved past changes that the target has not seen");
  require(status.flushed >= position->applied,
          "the source's WAL ends before what slot \"{}\" has delivered");
  require(status.publication == position->publication, "publication \"{}\" was dropped or altered");
}

std::optional<Finding> Slot::retention_warning(const SlotStatus& status) const {
  if (!status.usable || status.limit_bytes <= 0) return std::nullopt;
  // The source counts in whole segments, so it is the stricter of the two that tells.
  const int64_t spare = std::min(status.spare_bytes, status.limit_bytes - status.retained_bytes);
  if (spare > status.limit_bytes / 4) return std::nullopt;
  return Finding{Severity::Warning, "",
                 fmt::format("slot \"{}\" of server \"{}\" retains {} MB of WAL, and the source "
                             "gives it up at {} MB",
                             name_, server_, status.retained_bytes / kMegabyte,
                             status.limit_bytes / kMegabyte),
                 "Run passes more often, end long transactions on the source, or raise its "
                 "max_slot_wal_keep_size."};
}

void Slot::list_orphans(Findings& findings) const {
  const std::string this_database = name_.substr(0, name_.rfind('_') + 1);
  const std::vector<Server> servers = all_servers();
  for (const Record& row : source_.query(
           "SELECT slot_name FROM pg_replication_slots WHERE NOT active AND slot_name ^@ 'pgsink_'"
           " UNION SELECT pubname FROM pg_publication WHERE pubname ^@ 'pgsink_'"
           " AND pubname NOT IN (SELECT slot_name FROM pg_replication_slots) ORDER BY 1")) {
    const std::string& slot = row.text(0);
    const auto owns_it = [&](const Server& server) { return slot_name(server.identity()) == slot; };
    if (std::ranges::any_of(servers, owns_it)) continue;
    if (slot.starts_with(this_database)) {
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

void Slot::create_publication() const {
  source_.query(fmt::format(
      "DROP PUBLICATION IF EXISTS {0}; CREATE PUBLICATION {0} WITH (publish_via_partition_root{1})",
      quote_name(name_),
      source_.version() >= kFirstToPublishGeneratedColumns ? ", publish_generated_columns = stored"
                                                           : ""));
}

bool Slot::publish(const std::vector<const SourceRelation*>& tables) const {
  const std::string alter = "ALTER PUBLICATION " + quote_name(name_);
  std::string statements;
  std::vector<const SourceRelation*> absent = tables;
  for (const Record& row : source_.query(fmt::format(
           "SELECT prrelid, prrelid::regclass FROM pg_publication_rel r JOIN pg_publication p"
           " ON p.oid = r.prpubid WHERE p.pubname = {}",
           quote_literal(name_)))) {
    if (std::erase_if(absent, [&](const auto* table) { return table->oid == row.oid(0); }) == 0) {
      statements += fmt::format("{} DROP TABLE ONLY {};", alter, row.text(1));
    }
  }
  for (const SourceRelation* table : absent) {
    statements += fmt::format("{} ADD TABLE {};", alter, table->alone());
  }
  if (!statements.empty()) source_.query(fmt::format("{} {}", kShortWait, statements));
  return !absent.empty();
}

void Slot::drop() const {
  for (int attempts_left = 1000;; --attempts_left) {
    try {
      source_.query(fmt::format(
          "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = {};"
          " {}",
          quote_literal(name_), removal_sql(name_)));
      return;
    } catch (const SourceError& error) {
      if (error.sqlstate != kObjectInUse || attempts_left == 0) throw;
      pause_briefly();
    }
  }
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

void require_history(const std::string& server, const Position& position,
                     const std::string& history) {
  if (history == position.history) return;
  throw needs_reload(server, "the source is another server than before, or has had a failover");
}

}  // namespace pgsink::postgres
