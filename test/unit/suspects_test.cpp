#include "source/sqlite/suspects.h"

#include <gmock/gmock.h>

#include "rows/key.h"

namespace pgsink {
namespace {

using testing::ElementsAre;

std::string key(int64_t id) {
  std::string text;
  append_key_part(text, RawValue::of_integer(id));
  return text;
}

std::vector<Block> blocks(std::initializer_list<std::pair<int64_t, uint64_t>> rows) {
  std::vector<Block> cut;
  BlockCutter cutter;
  for (const auto& [id, hash] : rows) {
    if (auto block = cutter.add(key(id), hash)) cut.push_back(*block);
  }
  if (auto block = cutter.finish()) cut.push_back(*block);
  return cut;
}

Suspects between(const std::vector<Block>& stale, const std::vector<Block>& changed) {
  Suspects suspects(changed);
  for (const Block& block : stale) suspects.add_stale(block.entries);
  return suspects;
}

std::vector<std::string> to_read(const Suspects& suspects) {
  std::vector<std::string> rows;
  for (const Locator& row : suspects.in_reading_order()) {
    rows.push_back(key_text(row.key, false) + (row.likely_new ? " new" : ""));
  }
  return rows;
}

TEST(Suspects, AreTheDeletedRowsAndThenTheChangedAndNewOnes) {
  const Suspects suspects =
      between(blocks({{1, 10}, {2, 20}, {9, 90}}), blocks({{1, 10}, {2, 21}, {3, 30}}));
  EXPECT_THAT(to_read(suspects), ElementsAre("9", "2", "3 new"));
  EXPECT_FALSE(suspects.contains(key(1)));
  EXPECT_EQ(suspects.hash_of(key(2)), 21);
  EXPECT_EQ(suspects.hash_of(key(9)), std::nullopt);
}

TEST(Suspects, IncludeARowThatWasStoredTwiceWhicheverEntryMatches) {
  for (const uint64_t hash : {10, 11}) {
    EXPECT_THAT(to_read(between(blocks({{1, 10}, {1, 11}}), blocks({{1, hash}}))),
                ElementsAre("1"));
  }
}

TEST(Suspects, IncludeAListedRowThatLooksUnchanged) {
  Suspects suspects = between(blocks({{1, 10}}), blocks({{1, 10}}));
  suspects.add_listed(key(1), 10);
  EXPECT_THAT(to_read(suspects), ElementsAre("1"));
}

}  // namespace
}  // namespace pgsink
