#include "sink/target.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/join.h"
#include "base/quote.h"
#include "sink/fleet_view.h"
#include "sink/schema_lock.h"

namespace pgsink {
namespace {

struct OwnColumn {
  std::string_view name;  // "{instance}" stands for <prefix>_instance
  std::string_view definition;
  // The stored format that brought it. Only those of format 1 are needed for reading.
  int since = 1;
  std::string_view finish;  // runs once it has been added
};

// Each has a primary key, without which a publication of all tables would forbid its updates.
struct OwnTable {
  std::string_view suffix;
  std::string_view comment;
  std::vector<OwnColumn> columns;
  std::string_view key;
  // Runs once the table has the columns of format 1, whether it is new or the Go pgsink made it.
  std::string_view finish;
};

constexpr std::string_view kCounter = "bigint NOT NULL DEFAULT 0";

const OwnTable kSources = {
    "_sync_source",
    "One row for each server: its counters, its position and the lock that its passes take",
    {{"server", "text NOT NULL"},
     {"{instance}", "text NOT NULL"},
     {"format", "bigint NOT NULL"},
     {"identity", "text NOT NULL"},
     {"followed_by", "text"},
     {"halt", "text"},
     {"position", "text"},
     {"last_pass_at", "timestamptz"},
     {"last_pass_microseconds", kCounter},
     {"last_pass_rows", kCounter},
     {"last_error", "text"},
     {"passes_total", kCounter},
     {"pass_errors_total", kCounter},
     {"rows_written_total", kCounter},
     {"rows_quarantined_total", kCounter},
     {"retained_wal_bytes", "bigint"},
     {"last_contact_at", "timestamptz", 2},
     {"clock_offset", "interval NOT NULL DEFAULT '0'", 2},
     {"minute_started_at", "timestamptz", 2},
     {"minute_microseconds", kCounter, 2},
     {"minute_passes", kCounter, 2},
     {"minute_rows", kCounter, 2},
     {"archived_instances", "text[] NOT NULL DEFAULT ARRAY[]::text[]", 2}},
    "server"};

const OwnTable kTables = {
    "_sync_state",
    "One row for each instance and table: which server writes it, and how far it has come",
    {{"{instance}", "text NOT NULL"},
     {"table_name", "text NOT NULL"},
     {"cursor_kind", "text NOT NULL"},
     {"cursor_value", "text"},
     {"rows_total", kCounter},
     {"updated_at", "timestamptz NOT NULL DEFAULT now()"},
     {"server", "text"},
     {"class", "text"},
     {"rows_quarantined", kCounter},
     {"last_change_at", "timestamptz"},
     {"fingerprint", "bigint"},
     {"holds_rows", "boolean"},
     {"odd_keys", "boolean"},
     {"loading", "boolean"},
     {"watermark", "bigint"},
     {"last_rowid", "bigint"},
     {"last_key", "bytea"},
     {"sequence", "bigint"},
     {"anchors", "bytea"},
     {"retry_mark", "bigint", 2},
     {"retried_at", "timestamptz", 2}},
    "{instance}, table_name"};

const OwnTable kDigests = {
    "_sync_digests",
    "What has been seen of the source. Without it, the next pass compares every row",
    {{"{instance}", "text NOT NULL"},
     {"table_name", "text NOT NULL"},
     {"kind", "text NOT NULL"},
     {"id", "bigint NOT NULL"},
     {"content", "bytea NOT NULL"}},
    "{instance}, table_name, kind, id",
    // Hashes do not compress.
    "ALTER TABLE {table} ALTER content SET STORAGE EXTERNAL"};

const OwnTable kQuarantine = {
    "_quarantine",
    "Rows that were refused, or copied with a value changed, as the source has them",
    {{"id", "bigserial"},
     {"{instance}", "text NOT NULL"},
     {"table_name", "text NOT NULL"},
     {"row_key", "text"},
     {"error_message", "text NOT NULL"},
     {"row_data", "jsonb NOT NULL"},
     {"quarantined_at", "timestamptz NOT NULL DEFAULT now()"},
     {"repaired", "boolean NOT NULL DEFAULT false"},
     {"key_refused", "boolean NOT NULL DEFAULT false"},
     {"hex_columns", "jsonb NOT NULL DEFAULT '[]'"},
     {"retry", "text", 2,
      "CREATE INDEX ON {table} ({instance}, table_name, retry) WHERE retry IS NOT NULL"},
     {"source_key", "bytea", 2},
     {"source_rowid", "bigint", 2},
     {"write_hash", "bigint", 2},
     // A plan that is made while the table is empty would take any whole index with this prefix to
     // find a row_key, and then read every entry for each.
     {"row_time", "timestamptz", 2,
      "CREATE INDEX ON {table} ({instance}, table_name, row_time) WHERE row_time IS NOT NULL;"
      " CREATE INDEX ON {table} ({instance}, table_name) WHERE row_time IS NULL"}},
    "id",
    // The Go pgsink adds an entry for a row on every pass; the newest one stands.
    "DELETE FROM {table} WHERE id IN (SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY "
    "{instance}, table_name, row_key ORDER BY id DESC) AS n FROM {table} WHERE row_key IS NOT NULL)"
    " ranked WHERE n > 1); CREATE UNIQUE INDEX ON {table} ({instance}, table_name, row_key)"};

const OwnTable kHistory = {
    "_sync_history",
    "Recent passes, failed ones too. The view pgsink_history adds the present minute",
    {{"server", "text NOT NULL"},
     {"{instance}", "text NOT NULL"},
     {"failed", "boolean NOT NULL"},
     {"number", "bigint NOT NULL"},
     {"started_at", "timestamptz NOT NULL"},
     {"duration", "interval NOT NULL"},
     {"passes", "bigint NOT NULL"},
     {"rows_changed", "bigint NOT NULL"},
     {"error", "text"}},
    "server, {instance}, failed, number"};

const OwnTable kFiles = {
    "_sync_files",
    "One row for each file that a server's pattern has matched. See the view pgsink_files",
    {{"server", "text NOT NULL"},
     {"{instance}", "text NOT NULL"},
     {"path", "text NOT NULL"},
     {"state", "text NOT NULL"},
     {"last_pass_at", "timestamptz"},
     {"last_error", "text"},
     {"position", "text"},
     {"stamp", "bigint"},
     {"schema", kCounter},
     {"archived_instances", "text[] NOT NULL DEFAULT ARRAY[]::text[]"}},
    "server, {instance}"};

std::string name_of(const OwnTable& own, const Settings& settings) {
  return settings.prefix() + std::string(own.suffix);
}

std::string fill_in(std::string_view sql, const std::string& table, const Settings& settings) {
  return fmt::format(
      fmt::runtime(sql), fmt::arg("table", table), fmt::arg("instance", settings.instance_column()),
      fmt::arg("tables", qualified_name(settings.schema, name_of(kTables, settings))),
      fmt::arg("sources", qualified_name(settings.schema, name_of(kSources, settings))));
}

std::vector<OwnColumn> missing_columns(const OwnTable& own, const std::optional<Relation>& relation,
                                       const Settings& settings) {
  std::vector<OwnColumn> missing;
  const std::string instance = settings.instance_column();
  for (const OwnColumn& column : own.columns) {
    const std::string_view name = column.name == "{instance}" ? instance : column.name;
    if (!relation || relation->column(name) == nullptr) missing.push_back(column);
  }
  return missing;
}

bool lacks_first_format(const std::vector<OwnColumn>& missing) {
  return std::ranges::count(missing, 1, &OwnColumn::since) > 0;
}

void complete(const Target& target, const OwnTable& own, const std::string& name) {
  const Settings& settings = target.settings();
  const std::optional<Relation> relation = target.find(name);
  const std::vector<OwnColumn> missing = missing_columns(own, relation, settings);
  if (missing.empty()) return;
  const std::string columns = join(missing, ", ", [&](const OwnColumn& column) {
    return fmt::format("{}{} {}", relation ? "ADD COLUMN " : "", column.name, column.definition);
  });
  std::string ddl =
      relation ? "ALTER TABLE {table} " + columns
               : fmt::format("CREATE TABLE {{table}} ({}, PRIMARY KEY ({}))", columns, own.key);
  if (lacks_first_format(missing)) ddl += fmt::format("; {}", own.finish);
  for (const OwnColumn& column : missing) ddl += fmt::format("; {}", column.finish);
  if (!relation) create_schema(settings.schema);
  // Whoever could use the older tables must be able to use one that a later release adds.
  const Oid creator = target.sources ? target.sources->role : store().session().user;
  Query(fill_in(ddl, qualified_name(settings.schema, name), settings))
      .as(relation ? relation->role : creator)
      .once()
      .run();
}

const std::pair<std::optional<Relation> Target::*, const OwnTable*> kOwnTables[] = {
    {&Target::sources, &kSources}, {&Target::tables, &kTables},
    {&Target::digests, &kDigests}, {&Target::quarantine, &kQuarantine},
    {&Target::history, &kHistory}, {&Target::files, &kFiles}};

auto own_tables(const Settings& settings) {
  return std::span(kOwnTables, std::size(kOwnTables) - (settings.databases.empty() ? 1 : 0));
}

void add_comment(const Relation& table, const OwnTable& own) {
  const bool lacks_one =
      table
          .query(
              "SELECT FROM pg_class WHERE oid = $1::oid AND pg_has_role(relowner, 'USAGE') AND "
              "obj_description(oid, 'pg_class') IS NULL")
          .integer(table.oid)
          .finds_row();
  if (!lacks_one) return;
  table
      .query(fmt::format("COMMENT ON TABLE {} IS {}", table.name,
                         quote_literal(fmt::format("pgsink: {}", own.comment))))
      .once()
      .run();
}

}  // namespace

void create_schema(const std::string& schema) {
  // CREATE SCHEMA IF NOT EXISTS would need the right to create one even when it exists.
  if (!Query("SELECT FROM pg_namespace WHERE nspname = $1").text(schema).finds_row()) {
    Query("CREATE SCHEMA IF NOT EXISTS " + quote_name(schema)).once().run();
  }
}

Target::Target(const Server& server, Intent intent) : server_(server) {
  for (const auto& [member, own] : own_tables(settings())) {
    std::optional<Relation> relation = find(name_of(*own, settings()));
    const std::vector<OwnColumn> missing = missing_columns(*own, relation, settings());
    is_complete_ &= missing.empty();
    if (!lacks_first_format(missing)) this->*member = std::move(relation);
  }
  if (intent == Intent::Write) open_for_writing();
}

Target::Target(const Target& other, const Server& of_file)
    : server_(of_file), intent_(other.intent_), is_complete_(other.is_complete_) {
  for (const auto& [member, own] : kOwnTables) this->*member = other.*member;
}

void Target::open_for_writing() {
  if (store().session().read_only) {
    throw Error(sqlstate::kReadOnlyTransaction,
                fmt::format("cannot write the target of server \"{}\" in a read-only transaction",
                            server_.name()),
                "Run it on the primary, in a read-write transaction.");
  }
  intent_ = Intent::Write;
  if (std::exchange(is_complete_, true)) return;
  for (const auto& [member, own] : own_tables(settings())) {
    if (missing_columns(*own, this->*member, settings()).empty()) continue;
    lock_schema(settings());
    complete(*this, *own, name_of(*own, settings()));
    this->*member = find(name_of(*own, settings()));
    if (member == &Target::sources) create_fleet_view(*this);
  }
  for (const auto& [member, own] : own_tables(settings())) add_comment(*(this->*member), *own);
}

Query Target::query(const std::optional<Relation>& own, std::string_view sql) const {
  return own.value().query(fill_in(sql, own->name, settings()));
}

Query Target::query(const std::optional<Relation>& own, std::string_view sql,
                    const std::string& table) const {
  Query statement = query(own, sql);
  statement.text(settings().instance).text(table);
  return statement;
}

}  // namespace pgsink
