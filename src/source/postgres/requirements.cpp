#include "source/postgres/requirements.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "base/quote.h"

namespace pgsink::postgres {
namespace {

constexpr int kOldestVersion = 140000;

struct ServerFacts {
  std::string role;
  std::string database;
  std::string wal_level;
  int64_t keep_size;
  int64_t free_slots;
  int64_t free_senders;
  bool has_slot;
  bool may_replicate;
  bool may_create;
  bool is_standby;
};

ServerFacts read_facts(Connection& source, const std::string& slot) {
  const Record row = source.query_one(fmt::format(R"(
SELECT quote_ident(current_user), quote_ident(current_database()), current_setting('wal_level'),
  (SELECT setting FROM pg_settings WHERE name = 'max_slot_wal_keep_size'),
  current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots),
  current_setting('max_wal_senders')::int - (SELECT count(*) FROM pg_stat_replication),
  EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = {}),
  EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND (rolsuper OR rolreplication)
          OR rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER')),
  has_database_privilege(current_database(), 'CREATE'), pg_is_in_recovery())",
                                                  quote_literal(slot)));
  return {row.text(0),    row.text(1), row.text(2), row.integer(3), row.integer(4),
          row.integer(5), row.flag(6), row.flag(7), row.flag(8),    row.flag(9)};
}

// Each provider has its own role for this, so only trying is sure.
std::optional<Finding> try_replication(const Login& login, const ServerFacts& facts) {
  try {
    const Connection attempt(login, Connection::Use::Replication);
    return std::nullopt;
  } catch (const SourceError& error) {
    if (!facts.may_replicate) {
      return Finding{Severity::Error, "",
                     fmt::format("role {} may not replicate on the source", facts.role),
                     fmt::format("On the source, run ALTER ROLE {0} REPLICATION, or on Amazon RDS "
                                 "GRANT rds_replication TO {0}.",
                                 facts.role)};
    }
    if (facts.free_senders < 1) return std::nullopt;  // which has its own finding
    return Finding{Severity::Error, "",
                   "the source refuses a replication connection: " + error.detail, error.hint};
  }
}

std::string identity_problem(const SourceRelation& table, const Leaf& leaf, int version) {
  const auto is_unpublished = [&](const Attribute& column) {
    const bool identifies = table.is_key(column) ||
                            (leaf.identity == 'f' && version >= kFirstToPublishGeneratedColumns);
    return identifies && !column.published;
  };
  if (std::ranges::any_of(table.columns, is_unpublished)) {
    return "has a generated column in its replica identity";
  }
  if (leaf.identity == 'f') return "";
  if (leaf.identity == 'n' || leaf.key.empty()) return "has no replica identity";
  if (!std::ranges::is_permutation(leaf.key, table.key)) {
    return fmt::format("has a replica identity that is not a key of {}", table.quoted);
  }
  return "";
}

}  // namespace

void check_server(Connection& source, const std::string& slot, Findings& findings) {
  const auto require = [&](bool holds, std::string lack, std::string fix) {
    if (!holds) findings.push_back({Severity::Error, "", std::move(lack), std::move(fix)});
  };
  const ServerFacts facts = read_facts(source, slot);
  require(source.version() >= kOldestVersion, "the source is older than PostgreSQL 14",
          "Upgrade it.");
  require(!facts.is_standby, "the source is a standby", "Set the option host to its primary.");
  require(facts.wal_level == "logical",
          fmt::format("the source has wal_level = {}, and needs logical", facts.wal_level),
          "On the source, run ALTER SYSTEM SET wal_level = logical, and restart it.");
  require(facts.keep_size > 0,
          fmt::format("the source has max_slot_wal_keep_size = {}, so {}", facts.keep_size,
                      facts.keep_size == 0 ? "any delay could lose the slot"
                                           : "a paused capture could fill its disk"),
          "On the source, run ALTER SYSTEM SET max_slot_wal_keep_size = '10GB', with a size that "
          "its disk can spare, and SELECT pg_reload_conf().");
  if (!facts.has_slot) {
    require(facts.free_slots >= 2,
            fmt::format("the source has {} free replication slot(s), and a first load takes two",
                        facts.free_slots),
            "On the source, drop an unused slot, or raise max_replication_slots and restart it.");
    require(facts.free_senders >= 1, "the source has no free WAL sender",
            "On the source, raise max_wal_senders and restart it.");
    require(facts.may_create,
            fmt::format("role {} lacks CREATE on the source's database", facts.role),
            fmt::format("On the source, run GRANT CREATE ON DATABASE {} TO {}.", facts.database,
                        facts.role));
  }
  if (const auto refusal = try_replication(source.login(), facts)) findings.push_back(*refusal);
}

bool check_table(Connection& source, const SourceRelation& table, Findings& findings) {
  const auto lacks = [&](std::string lack, std::string fix) {
    findings.push_back({Severity::Error, table.bare_name, std::move(lack), std::move(fix)});
  };
  const auto role = [&] { return source.query_one("SELECT quote_ident(current_user)").text(0); };
  if (table.kind != 'r' && !table.is_partitioned()) {
    lacks(table.quoted + " is not a table", "List the tables that it reads instead.");
    return true;
  }
  if (table.has_invalid_name) {
    lacks(fmt::format("the name of {} or of one of its columns is not valid UTF-8", table.quoted),
          "Rename it on the source.");
  }
  if (!table.readable) {
    lacks(fmt::format("role {} lacks SELECT on {}, or USAGE on its schema", role(), table.quoted),
          fmt::format("On the source, run GRANT SELECT ON {} TO {}.", table.quoted, role()));
  }
  if (!table.owned && table.membership.empty()) {
    lacks(fmt::format("role {} does not own {}, and so cannot publish it", role(), table.quoted),
          fmt::format("On the source, grant the role that owns it to {0}, or run ALTER TABLE {1} "
                      "OWNER TO {0}.",
                      role(), table.quoted));
  }
  if (table.hides_rows) {
    lacks(fmt::format("row security on {} applies to role {}", table.quoted, role()),
          fmt::format("On the source, run ALTER ROLE {} BYPASSRLS.", role()));
  }
  bool has_identity = true;
  for (const Leaf& leaf : table.leaves) {
    if (!leaf.logged) {
      lacks(leaf.name + " is unlogged or foreign, so its changes are not in the WAL",
            fmt::format("On the source, run ALTER TABLE {} SET LOGGED.", leaf.name));
    } else if (const auto problem = identity_problem(table, leaf, source.version());
               !problem.empty()) {
      has_identity = false;
      lacks(fmt::format("{} {}", leaf.name, problem),
            fmt::format("On the source, give it a plain primary key, or run ALTER TABLE {} REPLICA "
                        "IDENTITY FULL. Published as it is, it could refuse updates and deletes.",
                        leaf.name));
    }
  }
  return has_identity;
}

void list_candidates(Connection& source, Findings& findings) {
  std::vector<std::string> names;
  for (const Record& row :
       source.query("SELECT n.nspname || '.' || c.relname FROM pg_class c JOIN pg_namespace n"
                    " ON n.oid = c.relnamespace WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p')"
                    " AND c.relpersistence = 'p' AND NOT c.relispartition"
                    " AND pg_has_role(c.relowner, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')"
                    " AND NOT row_security_active(c.oid)")) {
    names.push_back(row.text(0));
  }
  std::vector<std::string> usable;
  std::vector<std::string> not_full;
  for (const SourceRelation& table : reflect(source, names, "")) {
    Findings lacks;
    check_table(source, table, lacks);
    if (!lacks.empty()) continue;
    usable.push_back(table.name);
    const auto is_full = [](const Leaf& leaf) { return leaf.identity == 'f'; };
    if (!std::ranges::all_of(table.leaves, is_full)) not_full.push_back(table.name);
  }
  findings.push_back(
      {Severity::Info, "",
       "tables that could be captured: " + (usable.empty() ? "none" : join(usable, ", "))});
  if (not_full.empty()) return;
  findings.push_back({Severity::Info, "",
                      "tables whose replica identity is not FULL: " + join(not_full, ", "),
                      "That is fine: their updates and deletes are found by key."});
}

}  // namespace pgsink::postgres
