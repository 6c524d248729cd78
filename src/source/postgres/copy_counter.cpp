#include "source/postgres/copy_counter.h"

#include <algorithm>
#include <numeric>

namespace pgsink::postgres {

std::vector<bool> CopyCounter::are_stored(std::span<const int64_t> rowids) const {
  Rows keys(table_.type_oids());
  for (const int64_t rowid : rowids) maker_.add_key({}, rowid, keys);
  std::vector<uint32_t> picks(rowids.size());
  std::iota(picks.begin(), picks.end(), 0);
  // Neighbours share pages of the index.
  std::ranges::sort(picks, {}, [&](uint32_t row) { return rowids[row]; });
  std::vector<bool> stored(rowids.size());
  rows_.look_up(
      keys, picks, [&](uint32_t row, RowView) { stored[row] = true; }, false);
  return stored;
}

// Copies are numbered without gaps, so a search by doubling and halving counts them.
uint64_t& CopyCounter::copies_of(uint64_t content) {
  const auto [known, is_new] = copies_.try_emplace(content, 0);
  uint64_t& copies = known->second;
  if (!is_new) return copies;
  const auto has_more = [&](uint64_t more) -> bool {
    const int64_t last[] = {rowid_of(content, copies + more - 1)};
    return are_stored(last)[0];
  };
  uint64_t step = 1;
  for (; has_more(step); step *= 2) copies += step;
  while ((step /= 2) > 0) {
    if (has_more(step)) copies += step;
  }
  return copies;
}

void CopyCounter::prefetch(std::span<const uint64_t> contents) {
  std::vector<int64_t> firsts;
  for (const uint64_t content : contents) firsts.push_back(rowid_of(content, 0));
  const std::vector<bool> stored = are_stored(firsts);
  for (size_t i = 0; i < contents.size(); ++i) {
    if (!stored[i]) copies_.try_emplace(contents[i], 0);
  }
}

}  // namespace pgsink::postgres
