#pragma once

#include <functional>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "rows/locator.h"
#include "sink/quarantine_log.h"
#include "sink/table.h"
#include "sink/target.h"

namespace pgsink {

// One table's entries in <prefix>_quarantine, one for each row, during one pass.
class Quarantine : public QuarantineLog {
 public:
  Quarantine(const Target& target, std::string table) : target_(target), table_(std::move(table)) {}

  // The tables that have entries with a reason for a retry.
  static std::set<std::string> tables_with_retries(const Target& target);

  // Asks without waiting for what had_entries() and find() will need, if the entries are few.
  void expect_questions();
  bool had_entries() override;
  std::vector<std::optional<StoredEntry>> find(std::span<const QuarantineEntry> entries) override;
  void add(std::span<const QuarantineEntry> entries) override;
  void replace(int64_t id, const QuarantineEntry& entry, bool is_news) override;
  void remove(std::span<const int64_t> ids) override;
  void keep(int64_t id, Retry retry, std::string_view source_key) override;

  // Settles the entries that no row has claimed, whose rows have thus left the source. It follows a
  // read of the whole table.
  void drop_unclaimed(const TargetTable& table);
  // Whether this pass has made an entry Retry::Archived.
  bool has_archived() const { return has_archived_; }

  // Counts no further than `limit`.
  int64_t count(Retry retry, int64_t limit) const;
  // The receiver must not call the store.
  void each_locator(const TablePlan& plan, Retry retry,
                    const std::function<void(const Locator&)>& receiver) const;

 private:
  Query query(const std::string& sql) const;
  void ask_for_keys(size_t limit);
  void learn_keys();
  void claim(int64_t id) { claimed_[id / 64] |= uint64_t{1} << (id & 63); }
  bool is_claimed(int64_t id) const;

  const Target& target_;
  std::string table_;
  std::optional<bool> had_entries_;
  // The hash of every entry's key, while they are few. It saves a long read most of its look-ups.
  std::optional<std::unordered_set<uint64_t>> keys_;
  bool has_asked_for_keys_ = false;
  std::unordered_map<int64_t, uint64_t> claimed_;  // one bit for each id
  bool has_archived_ = false;
};

}  // namespace pgsink
