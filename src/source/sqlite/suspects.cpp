#include "source/sqlite/suspects.h"

#include <algorithm>

#include "rows/key.h"

namespace pgsink {

Suspects::Suspects(const std::vector<Block>& changed) {
  for (const Block& block : changed) {
    each_entry(block.entries,
               [&](std::string_view key, uint64_t hash) { rows_.emplace(key, Row{hash}); });
  }
}

// Of two stored entries for one key, either may be what the target holds.
void Suspects::add_stale(std::string_view entries) {
  each_entry(entries, [&](std::string_view key, uint64_t hash) {
    Row& row = rows_[std::string(key)];
    row.stored = row.hash == hash && row.stored != Stored::Other ? Stored::Same : Stored::Other;
  });
}

void Suspects::add_listed(const std::string& key, std::optional<uint64_t> hash) {
  rows_[key] = {hash, Stored::Other};
}

bool Suspects::contains(const std::string& key) const {
  const auto row = rows_.find(key);
  return row != rows_.end() && row->second.stored != Stored::Same;
}

std::vector<Locator> Suspects::in_reading_order() const {
  std::vector<Locator> gone;
  std::vector<Locator> present;
  for (const auto& [key, row] : rows_) {
    if (row.stored == Stored::Same) continue;
    (row.hash ? present : gone)
        .push_back({.key = key, .likely_new = row.stored == Stored::Nothing});
  }
  std::ranges::sort(gone, key_order, &Locator::key);
  std::ranges::sort(present, key_order, &Locator::key);
  std::ranges::move(present, std::back_inserter(gone));
  return gone;
}

}  // namespace pgsink
