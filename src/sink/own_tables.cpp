#include "sink/own_tables.h"

namespace pgsink {
namespace {

constexpr std::string_view kCounter = "bigint NOT NULL DEFAULT 0";

}  // namespace

const OwnTable kSourcesTable = {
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

const OwnTable kStateTable = {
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

const OwnTable kDigestsTable = {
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

const OwnTable kQuarantineTable = {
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

const OwnTable kHistoryTable = {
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

const OwnTable kFilesTable = {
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

}  // namespace pgsink
