#include "sink/table_state.h"

#include <fmt/core.h>

#include "sink/layout.h"

namespace pgsink {
namespace {

// As the Go pgsink names them.
std::string_view cursor_kind(const TablePlan& plan) {
  if (plan.table_class == TableClass::FollowParent || plan.cursor.empty()) {
    return class_name(plan.table_class);
  }
  return plan.cursor_is_time ? "timestamp" : "integer";
}

std::string cursor_text(const TablePlan& plan, const TableState& state) {
  if (!state.watermark) return "";
  return plan.cursor_is_time ? format_milliseconds(*state.watermark)
                             : std::to_string(*state.watermark);
}

}  // namespace

TableStates read_table_states(const Target& target) {
  TableStates states;
  if (!target.tables) return states;
  target
      .query(target.tables,
             "SELECT table_name, server, rows_total, rows_quarantined, last_change_at, fingerprint,"
             " holds_rows, odd_keys, loading, watermark, last_rowid, last_key,"
             " sequence, anchors FROM {table} WHERE {instance} = $1")
      .text(target.settings().instance)
      .run([&](RowView row) {
        states[row.text(0)] = {row.text(1),
                               row.integer(2),
                               row.integer(3),
                               row.optional_integer(4),
                               row.optional_integer(5),
                               row.boolean(6),
                               row.boolean(7),
                               row.boolean(8),
                               row.optional_integer(9),
                               row.optional_integer(10),
                               row.text(11),
                               row.optional_integer(12),
                               row.text(13)};
      });
  return states;
}

void write_table_state(const Target& target, const TablePlan& plan, const TableState& state) {
  constexpr std::string_view kColumns =
      "cursor_kind, cursor_value, class, server, rows_total, rows_quarantined, last_change_at,"
      " fingerprint, holds_rows, odd_keys, loading, watermark, last_rowid, last_key,"
      " sequence, anchors, updated_at";
  constexpr std::string_view kValues =
      "$3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, now()";
  static const std::string kUpsert = fmt::format(
      "INSERT INTO {{table}} ({{instance}}, table_name, {0}) VALUES ($1, $2, {1})"
      " ON CONFLICT ({{instance}}, table_name) DO UPDATE SET ({0}) = ({1})",
      kColumns, kValues);
  target.query(target.tables, kUpsert, plan.name)
      .text(cursor_kind(plan))
      .text_or_null(cursor_text(plan, state))
      .text(class_name(plan.table_class))
      .text(state.server)
      .integer(state.rows_written)
      .integer(state.rows_quarantined)
      .instant(state.last_change_at)
      .integer(state.fingerprint)
      .boolean(state.holds_rows)
      .boolean(state.odd_keys)
      .boolean(state.loading)
      .integer(state.watermark)
      .integer(state.last_rowid)
      .bytea(state.last_key)
      .integer(state.sequence)
      .bytea(state.anchors)
      .send();
}

void write_table_counters(const Target& target, const std::string& table, const TableState& state) {
  target
      .query(target.tables,
             "UPDATE {table} SET rows_total = $3, last_change_at = $4, updated_at = now()"
             " WHERE {instance} = $1 AND table_name = $2",
             table)
      .integer(state.rows_written)
      .instant(state.last_change_at)
      .send();
}

void void_positions_except(const Target& target, const std::vector<const TablePlan*>& kept) {
  const Rows names = table_name_rows(kept);
  target
      .query(target.tables,
             "UPDATE {table} SET fingerprint = NULL WHERE server = $1 AND fingerprint IS NOT NULL"
             " AND NOT ({instance} = $2 AND table_name IN (TABLE pgsink_rows))")
      .text(target.server().name())
      .text(target.settings().instance)
      .rows(names.all())
      .run();
}

bool has_been_filled(const Target& target, const std::string& table) {
  return target
      .query(target.tables,
             "SELECT FROM {table} WHERE table_name = $1 AND fingerprint IS NOT NULL"
             " AND loading IS NOT TRUE LIMIT 1")
      .text(table)
      .finds_row();
}

void require_unclaimed(const Target& target, const std::string& table) {
  if (!target.tables) return;
  const Settings& ours = target.settings();
  std::map<std::string, std::string> instance_by_server;
  target
      .query(
          target.tables,
          fmt::format(
              "SELECT server, {{instance}} FROM {{table}} WHERE table_name = $2 AND server <> $3{}",
              ours.has_instance_column ? " AND {instance} = $1" : ""),
          table)
      .text(ours.server)
      .run([&](RowView row) { instance_by_server[row.text(0)] = row.text(1); });
  if (instance_by_server.empty()) return;

  for (const Server& other : all_servers()) {
    const Settings& theirs = other.settings;
    const auto claim = instance_by_server.find(other.name());
    if (claim == instance_by_server.end() || theirs.schema != ours.schema ||
        (theirs.instance != claim->second && theirs.databases.empty())) {
      continue;
    }
    throw Error(
        sqlstate::kDuplicateObject,
        fmt::format(
            "server \"{}\" already replicates into {}{}", other.name(),
            qualified_name(ours.schema, table),
            ours.has_instance_column ? fmt::format(" as instance \"{}\"", ours.instance) : ""),
        fmt::format("Give server \"{}\" its own \"{}\" option.", ours.server,
                    ours.has_instance_column ? "instance" : "schema"));
  }
}

void claim(const Target& target, const std::string& table) {
  require_unclaimed(target, table);
  if (target.settings().has_instance_column) return;
  constexpr std::string_view kTheirs = " WHERE {instance} <> $1 AND table_name = $2";
  target.query(target.tables, "DELETE FROM {table}" + std::string(kTheirs), table).run();
  target.query(target.digests, "DELETE FROM {table}" + std::string(kTheirs), table).run();
  target
      .query(target.quarantine, "UPDATE {table} SET {instance} = $1" + std::string(kTheirs), table)
      .run();
}

}  // namespace pgsink
