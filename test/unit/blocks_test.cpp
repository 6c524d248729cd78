#include "rows/blocks.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <vector>

#include "base/error.h"
#include "rows/key.h"

namespace pgsink {
namespace {

using Table = std::map<int64_t, uint64_t>;

std::string key_of(const RawValue& part) {
  std::string key;
  append_key_part(key, part);
  return key;
}

std::vector<Block> cut(const Table& rows) {
  BlockCutter cutter;
  std::vector<Block> blocks;
  for (const auto& [id, hash] : rows) {
    if (auto block = cutter.add(key_of(RawValue::of_integer(id)), hash)) blocks.push_back(*block);
  }
  if (auto block = cutter.finish()) blocks.push_back(*block);
  return blocks;
}

size_t count_new(const std::vector<Block>& before, const std::vector<Block>& after) {
  std::set<std::pair<int64_t, int64_t>> known;
  for (const Block& block : before) known.emplace(block.id, block.digest);
  return std::ranges::count_if(after, [&](const Block& b) {
    return !known.contains({b.id, b.digest});
  });
}

TEST(Blocks, HoldEveryRowOnce) {
  Table rows;
  for (int64_t id = 0; id < 5000; ++id) rows[id] = id * 31;
  Table found;
  for (const Block& block : cut(rows)) {
    each_entry(block.entries, [&](std::string_view key, uint64_t hash) {
      EXPECT_TRUE(found.emplace(key_parts(key).at(0).integer, hash).second);
    });
  }
  EXPECT_EQ(found, rows);
}

TEST(Blocks, OneChangeDisturbsAtMostTwo) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc51-cpp): a failure must repeat
  Table rows;
  for (int64_t id = 0; id < 4000; id += 2) rows[id] = random();
  for (int round = 0; round < 100; ++round) {
    const std::vector<Block> before = cut(rows);
    const auto id = static_cast<int64_t>(random() % 4000);
    if (round % 2 == 0 || rows.erase(id) == 0) rows[id] = random();
    const std::vector<Block> after = cut(rows);
    EXPECT_LE(count_new(before, after), 2U);
    EXPECT_GE(count_new(before, after) + count_new(after, before), 1U);
  }
}

TEST(Blocks, HaveTheirOwnIdsThoughKeysRepeat) {
  BlockCutter cutter;
  std::set<int64_t> ids;
  for (int row = 0; row < 5000; ++row) {
    if (auto block = cutter.add(key_of({}), 1)) {
      EXPECT_TRUE(ids.insert(block->id).second);
    }
  }
  EXPECT_GT(ids.size(), 3U);
}

// Stored digests must mean the same to every later release.
TEST(Blocks, KeepTheirStoredFormat) {
  const std::vector<Block> blocks = cut({{258, 3}});
  EXPECT_EQ(blocks.at(0).entries, std::string("\x09\0\0\0\1\2\1\0\0\0\0\0\0\3\0\0\0\0\0\0\0", 21));
}

TEST(Blocks, DamageIsAnError) {
  EXPECT_THROW(each_entry("\x7f\1\1\1 short", [](std::string_view, uint64_t) {}), Error);
}

TEST(Key, TellsStorageClassesApart) {
  const std::set<std::string> keys = {key_of({}), key_of(RawValue::of_integer(1)),
                                      key_of(RawValue::of_real(1)), key_of(RawValue::of_text("1")),
                                      key_of(RawValue::of_blob("1"))};
  EXPECT_EQ(keys.size(), 5U);
}

TEST(Key, IsPlainOnlyWhereConversionKeepsIt) {
  EXPECT_TRUE(is_plain(RawValue::of_text("né"), Type::Text));
  EXPECT_TRUE(is_plain(RawValue::of_integer(1), Type::Int4));
  EXPECT_FALSE(is_plain(RawValue::of_text("n\xe9"), Type::Text));
  EXPECT_FALSE(is_plain(RawValue::of_blob("a"), Type::Text));
  EXPECT_FALSE(is_plain(RawValue::of_text("1"), Type::Int8));
  EXPECT_FALSE(is_plain(RawValue::of_integer(1), Type::TimestampTz));
}

TEST(Key, ReadsAsText) {
  EXPECT_EQ(key_text(key_of(RawValue::of_text("né")), false), "né");
  EXPECT_EQ(key_text(key_of(RawValue::of_text("né")), true), "\\x6ec3a9");
  EXPECT_EQ(key_text(key_of(RawValue::of_text("a")) + key_of(RawValue::of_integer(2)), false),
            "[\"a\", 2]");
}

}  // namespace
}  // namespace pgsink
