#include "find/suspects.h"

#include <algorithm>

#include "find/key.h"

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

RowHashes Suspects::rows() const {
  RowHashes suspects;
  for (const auto& [key, row] : rows_) {
    if (row.stored != Stored::Same) suspects.emplace(key, row.hash);
  }
  return suspects;
}

std::vector<std::string> in_reading_order(const RowHashes& suspects) {
  std::vector<std::string> gone;
  std::vector<std::string> present;
  for (const auto& [key, hash] : suspects) (hash ? present : gone).push_back(key);
  std::ranges::sort(gone, key_order);
  std::ranges::sort(present, key_order);
  std::ranges::move(present, std::back_inserter(gone));
  return gone;
}

}  // namespace pgsink
