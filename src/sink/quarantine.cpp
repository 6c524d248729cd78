#include "sink/quarantine.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/hash.h"
#include "rows/key.h"
#include "sink/settlement.h"
#include "values/ascii.h"

namespace pgsink {
namespace {

constexpr size_t kRowsWorthKnowingKeys = 100;
constexpr size_t kKeysWorthAskingAhead = 200;
constexpr size_t kMostKnownKeys = 10'000;
constexpr size_t kEntriesAtOnce = 5000;

constexpr std::string_view kOurs = "{instance} = $1 AND table_name = $2";
constexpr std::string_view kColumns =
    "row_key, error_message, row_data, hex_columns, repaired, key_refused, retry, source_key,"
    " source_rowid, write_hash";
constexpr std::string_view kValues = "c1, c2, c3::jsonb, c4::jsonb, c5, c6, c7, c8, c9, c10";

// As the column `retry` spells them. Never is NULL, which keeps such entries out of its index.
constexpr std::array<std::string_view, 4> kRetryNames = {"", "blocked", "unknown", "archived"};

std::string_view name_of(Retry retry) { return kRetryNames.at(static_cast<size_t>(retry)); }

// The first four columns of the row.
StoredEntry stored_entry(RowView row) {
  const auto place =
      static_cast<size_t>(std::ranges::find(kRetryNames, row.bytes(3)) - kRetryNames.begin());
  return {row.integer(0), row.boolean(1), row.boolean(2),
          place < kRetryNames.size() ? static_cast<Retry>(place) : Retry::Never};
}

// Entries as the relation pgsink_rows: a number, and then kValues.
class EntryRows {
 public:
  void add(size_t number, const QuarantineEntry& entry) {
    const size_t row = rows_.add();
    const auto set_bytes = [&](size_t column, std::string_view bytes, bool is_null) {
      if (!is_null) rows_.set(row, column, varlena_datum(bytes, rows_.arena));
    };
    rows_.set(row, 0, number);
    set_bytes(1, entry.row_key, false);
    set_bytes(2, entry.message, false);
    set_bytes(3, entry.row_data, entry.row_data.empty());
    set_bytes(4, entry.hex_columns, entry.hex_columns.empty());
    rows_.set(row, 5, entry.repaired ? 1 : 0);
    rows_.set(row, 6, entry.key_refused ? 1 : 0);
    set_bytes(7, name_of(entry.retry), entry.retry == Retry::Never);
    set_bytes(8, entry.source_key, entry.source_key.empty());
    rows_.set(row, 9, static_cast<Datum>(entry.source_rowid.value_or(0)), !entry.source_rowid);
    rows_.set(row, 10, static_cast<Datum>(entry.write_hash.value_or(0)), !entry.write_hash);
  }

  bool is_empty() const { return rows_.size() == 0; }
  PgsinkRows all() const { return rows_.all(); }

 private:
  Rows rows_{{type_oid(Type::Int8), type_oid(Type::Text), type_oid(Type::Text),
              type_oid(Type::Text), type_oid(Type::Text), type_oid(Type::Bool),
              type_oid(Type::Bool), type_oid(Type::Text), type_oid(Type::Bytea),
              type_oid(Type::Int8), type_oid(Type::Int8)}};
};

// Release 1.0 stored only the key's text, from which a simple key can be read back.
std::string key_from_text(const TargetTable& table, std::string_view text) {
  std::string key;
  if (table.plan().key.size() != 1) return key;
  const Type form = table.type(table.plan().key[0]).form();
  if (const auto number = is_integer(form) ? ascii::parse_number<int64_t>(text) : std::nullopt) {
    append_key_part(key, RawValue::of_integer(*number));
  } else if (form == Type::Text && !text.starts_with("\\x") && !text.starts_with("long key ")) {
    append_key_part(key, RawValue::of_text(text));
  }
  return key;
}

}  // namespace

// Skips from one table to the next in the index, so the number of entries does not matter.
std::set<std::string> Quarantine::tables_with_retries(const Target& target) {
  std::set<std::string> tables;
  for (std::string last;
       target
           .query(target.quarantine,
                  "SELECT table_name FROM {table} WHERE {instance} = $1 AND table_name > $2"
                  " AND retry IS NOT NULL ORDER BY table_name, retry LIMIT 1",
                  last)
           .run([&](RowView row) { last = row.text(0); }) > 0;) {
    tables.insert(last);
  }
  return tables;
}

Query Quarantine::query(const std::string& sql) const {
  return target_.query(target_.quarantine, sql, table_);
}

void Quarantine::ask_for_keys(size_t limit) {
  const auto keys = std::make_shared<std::unordered_set<uint64_t>>();
  query(fmt::format("SELECT row_key FROM {{table}} WHERE {} LIMIT $3", kOurs))
      .integer(limit)
      .send([keys](RowView row) { keys->insert(hash_bytes(row.bytes(0))); },
            [this, keys, limit](uint64_t count) {
              had_entries_ = had_entries_.value_or(count > 0);
              if (count < limit) keys_ = std::move(*keys);
            });
}

void Quarantine::expect_questions() { ask_for_keys(kKeysWorthAskingAhead); }

bool Quarantine::had_entries() {
  if (!had_entries_) {
    had_entries_ = query(fmt::format("SELECT FROM {{table}} WHERE {} LIMIT 1", kOurs)).finds_row();
  }
  return *had_entries_;
}

void Quarantine::learn_keys() {
  if (std::exchange(has_asked_for_keys_, true)) return;
  ask_for_keys(kMostKnownKeys);
  store().await_sent();
}

std::vector<std::optional<StoredEntry>> Quarantine::find(std::span<const QuarantineEntry> entries) {
  if (entries.size() >= kRowsWorthKnowingKeys) learn_keys();
  EntryRows sought;
  for (size_t n = 0; n < entries.size(); ++n) {
    if (!keys_ || keys_->contains(hash_bytes(entries[n].row_key))) sought.add(n, entries[n]);
  }
  std::vector<std::optional<StoredEntry>> found(entries.size());
  if (sought.is_empty()) return found;
  // OFFSET 0 fixes the join order, whatever the statistics say.
  query(fmt::format(
            "SELECT found.*, c0 FROM pgsink_rows, LATERAL (SELECT id, repaired, key_refused, retry,"
            " error_message = c2, row_data = c3::jsonb AND repaired = c5,"
            " (source_key, source_rowid) IS NOT DISTINCT FROM (c8, c9), write_hash"
            " FROM {{table}} WHERE {} AND row_key = c1 OFFSET 0) found",
            kOurs))
      .rows(sought.all())
      .run([&](RowView row) {
        StoredEntry& stored = found[static_cast<size_t>(row.integer(8))].emplace(stored_entry(row));
        stored.same_message = row.boolean(4);
        stored.same_data = row.boolean(5);
        stored.same_locator = row.boolean(6);
        stored.write_hash = row.optional_integer(7);
        claim(stored.id);
      });
  return found;
}

void Quarantine::add(std::span<const QuarantineEntry> entries) {
  if (entries.empty()) return;
  EntryRows added;
  for (const QuarantineEntry& entry : entries) {
    added.add(0, entry);
    if (keys_) keys_->insert(hash_bytes(entry.row_key));
  }
  if (keys_ && keys_->size() >= kMostKnownKeys) keys_.reset();
  query(fmt::format("INSERT INTO {{table}} ({{instance}}, table_name, {}) SELECT $1, $2, {}"
                    " FROM pgsink_rows ON CONFLICT DO NOTHING RETURNING id",
                    kColumns, kValues))
      .rows(added.all())
      .run([&](RowView row) { claim(row.integer(0)); });
}

void Quarantine::replace(int64_t id, const QuarantineEntry& entry, bool is_news) {
  EntryRows replacement;
  replacement.add(0, entry);
  target_
      .query(target_.quarantine,
             fmt::format("UPDATE {{table}} SET ({}) = (SELECT {} FROM pgsink_rows), row_time = "
                         "NULL, quarantined_at ="
                         " CASE WHEN $2 THEN now() ELSE quarantined_at END WHERE id = $1",
                         kColumns, kValues))
      .integer(id)
      .boolean(is_news)
      .rows(replacement.all())
      .run();
}

void Quarantine::remove(std::span<const int64_t> ids) {
  if (ids.empty()) return;
  Rows rows({type_oid(Type::Int8)});
  for (const int64_t id : ids) rows.set(rows.add(), 0, static_cast<Datum>(id));
  target_.query(target_.quarantine, "DELETE FROM {table} WHERE id = ANY (ARRAY(TABLE pgsink_rows))")
      .rows(rows.all())
      .run();
}

void Quarantine::keep(int64_t id, Retry retry, std::string_view source_key) {
  has_archived_ |= retry == Retry::Archived;
  target_
      .query(target_.quarantine,
             "UPDATE {table} SET retry = $2, source_key = nullif($3, ''), source_rowid = NULL"
             " WHERE id = $1")
      .integer(id)
      .text_or_null(name_of(retry))
      .bytea(source_key)
      .run();
}

bool Quarantine::is_claimed(int64_t id) const {
  const auto bits = claimed_.find(id / 64);
  return bits != claimed_.end() && ((bits->second >> (id & 63)) & 1) != 0;
}

void Quarantine::drop_unclaimed(const TargetTable& table) {
  if (!had_entries()) return;
  const std::string sql = fmt::format(
      "SELECT id, repaired, key_refused, retry, source_key, row_key FROM {{table}}"
      " WHERE {} AND row_key >= $3 ORDER BY row_key LIMIT {}",
      kOurs, kEntriesAtOnce);
  const Deletes deletes = table.plan().deletes;
  std::string from_key;
  for (uint64_t read = kEntriesAtOnce; read == kEntriesAtOnce;) {
    store().check_interrupts();
    std::vector<std::pair<StoredEntry, std::string>> unclaimed;
    read = query(sql).text(from_key).run([&](RowView row) {
      from_key = row.bytes(5);
      if (is_claimed(row.integer(0))) return;
      unclaimed.emplace_back(stored_entry(row),
                             row.is_null(4) ? key_from_text(table, from_key) : row.text(4));
    });
    std::vector<int64_t> dropped;
    for (const auto& [stored, key] : unclaimed) {
      if (!keep_for_deleted_row(*this, stored, key, deletes, deletes != Deletes::Mirror)) {
        dropped.push_back(stored.id);
      }
    }
    remove(dropped);
  }
}

int64_t Quarantine::count(Retry retry, int64_t limit) const {
  return static_cast<int64_t>(
      query(fmt::format("SELECT FROM {{table}} WHERE {} AND retry = $3 LIMIT $4", kOurs))
          .text(name_of(retry))
          .integer(limit)
          .run([](RowView) {}));
}

void Quarantine::each_locator(const TablePlan& plan, Retry retry,
                              const std::function<void(const Locator&)>& receiver) const {
  // Only a search by key reports that a row is gone.
  const bool by_key = has_rowid_for_key(plan);
  query(fmt::format("SELECT source_key, source_rowid FROM {{table}} WHERE {} AND retry = $3"
                    " AND source_key IS NOT NULL",
                    kOurs))
      .text(name_of(retry))
      .run([&](RowView row) {
        const Locator locator{row.text(0), by_key ? std::nullopt : row.optional_integer(1)};
        // An entry may be older than the table's present key.
        if (key_parts(locator.key).size() == plan.key.size()) receiver(locator);
      });
}

}  // namespace pgsink
