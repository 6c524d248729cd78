#include "sink/quarantine.h"

namespace pgsink {

namespace {

// A follower's pass asks about a few rows, and a sweep about all.
constexpr int kMostSingleLookUps = 100;

constexpr std::string_view kSelect =
    "SELECT row_key, repaired, key_refused FROM {table} WHERE {instance} = $1 AND table_name = $2";

}  // namespace

Query Quarantine::select(std::string_view tail) const {
  return target_.query(target_.quarantine, std::string(kSelect) + std::string(tail), table_);
}

void Quarantine::load(Query& query) {
  query.run([&](RowView row) {
    known_.try_emplace(row.text(0), Known{row.boolean(1), row.boolean(2)});
  });
}

void Quarantine::load_all() {
  if (!had_entries() || std::exchange(knows_all_, true)) return;
  Query all = select(" AND row_key IS NOT NULL");
  load(all);
}

Quarantine::Known* Quarantine::find(const std::string& row_key) {
  if (had_entries() && !knows_all_ && ++single_look_ups_ <= kMostSingleLookUps) {
    load(select(" AND row_key = $3").text(row_key));
  } else {
    load_all();
  }
  const auto found = known_.find(row_key);
  return found == known_.end() ? nullptr : &found->second;
}

bool Quarantine::had_entries() {
  if (!had_entries_) had_entries_ = select(" LIMIT 1").finds_row();
  return *had_entries_;
}

std::vector<std::string> Quarantine::refused_keys() {
  std::vector<std::string> keys;
  select(" AND NOT repaired").run([&](RowView row) { keys.push_back(row.text(0)); });
  return keys;
}

bool Quarantine::record(const QuarantineEntry& entry) {
  const bool is_new = find(entry.row_key) == nullptr;
  known_[entry.row_key] = {entry.repaired, entry.key_refused, true};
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
  if (find(row_key) == nullptr) return false;
  known_.erase(row_key);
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
  const Known* known = find(row_key);
  if (known == nullptr) return false;
  // A row whose key was refused cannot be told from the same row with its key mended.
  const bool stays = known->repaired ? target_keeps_row : archive_keeps_all && !known->key_refused;
  return !stays && clear(row_key);
}

void Quarantine::drop_unclaimed(Deletes deletes) {
  load_all();
  std::vector<std::string> unclaimed;
  for (const auto& [key, known] : known_) {
    if (!known.claimed) unclaimed.push_back(key);
  }
  for (const std::string& key : unclaimed) {
    row_deleted(key, deletes != Deletes::Mirror, deletes == Deletes::Keep);
  }
}

}  // namespace pgsink
