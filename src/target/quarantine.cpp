#include "target/quarantine.h"

namespace pgsink {

std::unordered_map<std::string, Quarantine::Known>& Quarantine::entries() {
  if (!entries_) {
    auto& known = entries_.emplace();
    target_
        .query(target_.quarantine,
               "SELECT row_key, repaired, key_refused FROM {table}"
               " WHERE {instance} = $1 AND table_name = $2 AND row_key IS NOT NULL",
               table_)
        .run([&](RowView row) {
          known[row.text(0)] = {row.boolean(1), row.boolean(2)};
        });
    had_entries_ = !known.empty();
  }
  return *entries_;
}

bool Quarantine::had_entries() {
  entries();
  return had_entries_;
}

std::vector<std::string> Quarantine::refused_keys() {
  std::vector<std::string> keys;
  for (const auto& [key, known] : entries()) {
    if (!known.repaired) keys.push_back(key);
  }
  return keys;
}

bool Quarantine::record(const QuarantineEntry& entry) {
  const bool is_new =
      entries()
          .insert_or_assign(entry.row_key, Known{entry.repaired, entry.key_refused, true})
          .second;
  // Not an upsert, which would lock the entry and spend an id each time the row is tried again.
  const std::string_view sql =
      is_new ? "INSERT INTO {table} ({instance}, table_name, row_key, error_message, row_data,"
               " hex_columns, repaired, key_refused)"
               " VALUES ($1, $2, $3, $4, $5::jsonb, $6::jsonb, $7, $8)"
             : "UPDATE {table} SET error_message = $4, row_data = $5::jsonb,"
               " hex_columns = $6::jsonb, repaired = $7, key_refused = $8, quarantined_at = now()"
               " WHERE {instance} = $1 AND table_name = $2 AND row_key = $3"
               " AND (error_message, row_data, repaired) <> ($4, $5::jsonb, $7)";
  return target_.query(target_.quarantine, sql, table_)
             .text(entry.row_key)
             .text(entry.message)
             .text(entry.row_data)
             .text(entry.hex_columns)
             .boolean(entry.repaired)
             .boolean(entry.key_refused)
             .run() > 0;
}

bool Quarantine::clear(const std::string& row_key) {
  if (entries().erase(row_key) == 0) return false;
  target_
      .query(target_.quarantine,
             "DELETE FROM {table} WHERE {instance} = $1 AND table_name = $2 AND row_key = $3",
             table_)
      .text(row_key)
      .run();
  return true;
}

bool Quarantine::row_deleted(const std::string& row_key, bool target_keeps_row,
                             bool archive_keeps_all) {
  const auto found = entries().find(row_key);
  if (found == entries().end()) return false;
  const Known& known = found->second;
  // A row whose key was refused cannot be told from the same row with its key mended.
  const bool stays = known.repaired ? target_keeps_row : archive_keeps_all && !known.key_refused;
  return !stays && clear(row_key);
}

void Quarantine::drop_unclaimed(Deletes deletes) {
  std::vector<std::string> unclaimed;
  for (const auto& [key, known] : entries()) {
    if (!known.claimed) unclaimed.push_back(key);
  }
  for (const std::string& key : unclaimed) {
    row_deleted(key, deletes != Deletes::Mirror, deletes == Deletes::Keep);
  }
}

}  // namespace pgsink
