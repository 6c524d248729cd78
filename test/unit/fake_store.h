#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>

#include "sink/quarantine_log.h"
#include "sink/table_rows.h"

namespace pgsink {

// A target with one table of two bigint columns, the key and a value. Its catalogs are empty, so
// only a write can tell whether it takes a row.
class FakeStore : public Store, public TableRows {
 public:
  std::map<int64_t, int64_t> stored;
  // Returns the SQLSTATE with which a write of this value fails, or nothing.
  std::function<std::string_view(int64_t value)> objection = [](int64_t) { return ""; };
  int64_t rows_tried = 0;  // also those that were rolled back
  int64_t rows_looked_up() const { return rows_looked_up_; }

  void look_up(const Rows& rows, Picks picks, const Found& receiver,
               bool /*are_neighbours*/) const override {
    for (const uint32_t pick : picks) {
      ++rows_looked_up_;
      const auto found = stored.find(rows[pick].integer(0));
      if (found == stored.end()) continue;
      const Datum values[] = {static_cast<Datum>(found->first), static_cast<Datum>(found->second)};
      const bool nulls[] = {false, false};
      receiver(pick, {values, nulls});
    }
  }

  void insert(const Rows& rows, Picks picks) override {
    for (const uint32_t pick : picks) {
      if (stored.contains(rows[pick].integer(0))) fail(sqlstate::kUniqueViolation);
      write(rows[pick]);
    }
  }

  PgsinkChanged change(Rows& rows, std::span<const PgsinkChange> changes) override {
    for (const PgsinkChange& change : changes) {
      if (change.removes) {
        stored.erase(rows[change.row].integer(0));
      } else if (!change.kept[1]) {
        write(rows[change.row]);
      }
    }
    return {changes.size(), 0};
  }

  void subtransaction(const Body& body) override {
    const std::map<int64_t, int64_t> before = stored;
    try {
      body();
    } catch (...) {
      stored = before;
      throw;
    }
  }

  PgsinkSession session() override { return {.utf8 = true}; }
  PgsinkType describe_type(Oid oid, int32_t typmod) override {
    return {oid, typmod, oid, typmod, sizeof(Datum), true};
  }
  uint64_t run(const SqlStatement&, const Receiver&) override { return 0; }
  void as_role(Oid, const Body& body) override { body(); }
  void check_interrupts() override {}
  void skip_subtransactions(bool) noexcept override {}
  void clear_progress() noexcept override {}

  std::unique_ptr<FirstLoad> begin_load(bool) override { unused(); }
  bool has_rights_of(Oid, Oid) override { unused(); }
  PgsinkRelation describe_relation(const std::string&, const std::string&, bool) override {
    unused();
  }
  std::unique_ptr<TableRows> open_rows(TargetTable&) override { unused(); }
  PgsinkType parse_type(const std::string&) override { unused(); }
  std::string type_name(const PgsinkType&) override { unused(); }
  Datum adapt(const PgsinkType&, bool, Datum, bool) override { unused(); }
  void set(const char*, const char*) override { unused(); }
  uint64_t transaction_id() override { unused(); }
  uint64_t wal_written() override { unused(); }
  void make_durable(uint64_t) override { unused(); }
  void commit_durably() override { unused(); }
  void on_abort(Body) override { unused(); }
  void log(const std::string&) override { unused(); }
  void notice(const std::string&, std::string_view) override { unused(); }
  void warn(const Error&) override { unused(); }
  void show_progress(Oid, const std::string&, int64_t, std::optional<int64_t>) override {
    unused();
  }

 private:
  [[noreturn]] static void unused() { throw std::logic_error("the applier has no use for this"); }

  [[noreturn]] static void fail(std::string_view state) {
    StoreError error(state, "the table objects");
    error.constraint = "rule";
    throw StoreError(error);
  }

  void write(RowView row) {
    ++rows_tried;
    if (const std::string_view state = objection(row.integer(1)); !state.empty()) fail(state);
    stored[row.integer(0)] = row.integer(1);
  }

  mutable int64_t rows_looked_up_ = 0;
};

// Holds the entries by their row's key. Their texts are not kept, but for the message.
class FakeQuarantine : public QuarantineLog {
 public:
  struct Entry {
    StoredEntry stored;
    std::string message;
  };

  std::map<std::string, Entry> entries;
  int64_t writes = 0;

  bool had_entries() override { return !entries.empty(); }

  std::vector<std::optional<StoredEntry>> find(std::span<const QuarantineEntry> sought) override {
    std::vector<std::optional<StoredEntry>> found(sought.size());
    for (size_t n = 0; n < sought.size(); ++n) {
      const auto entry = entries.find(sought[n].row_key);
      if (entry == entries.end()) continue;
      found[n].emplace(entry->second.stored).same_message =
          entry->second.message == sought[n].message;
    }
    return found;
  }

  void add(std::span<const QuarantineEntry> added) override {
    for (const QuarantineEntry& entry : added) replace(++last_id_, entry, true);
  }

  void replace(int64_t id, const QuarantineEntry& entry, bool /*is_news*/) override {
    ++writes;
    entries[entry.row_key] = {
        {id, entry.repaired, entry.key_refused, entry.retry, true, true, true, entry.write_hash},
        std::string(entry.message)};
  }

  void remove(std::span<const int64_t> ids) override {
    for (const int64_t id : ids) {
      ++writes;
      std::erase_if(entries, [&](const auto& entry) { return entry.second.stored.id == id; });
    }
  }

  void keep(int64_t id, Retry retry, std::string_view /*source_key*/) override {
    ++writes;
    for (auto& [key, entry] : entries) {
      if (entry.stored.id == id) entry.stored.retry = retry;
    }
  }

 private:
  int64_t last_id_ = 0;
};

}  // namespace pgsink
