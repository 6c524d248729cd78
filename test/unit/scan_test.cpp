#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "fdw/key.h"
#include "fdw/like.h"
#include "fdw/rowid_set.h"

namespace pgsink::scan {
namespace {

using Characters = std::vector<std::string_view>;

// LIKE by its definition.
bool is_like(const Characters& text, size_t t, const Characters& pattern, size_t p) {
  if (p == pattern.size()) return t == text.size();
  if (pattern[p] == "%" && is_like(text, t, pattern, p + 1)) return true;
  if (t == text.size()) return false;
  if (pattern[p] == "%") return is_like(text, t + 1, pattern, p);
  const std::string_view literal = pattern[p] == "\\%" ? "%" : pattern[p];
  return (literal == "_" || literal == text[t]) && is_like(text, t + 1, pattern, p + 1);
}

Characters any_of(std::mt19937& random, const Characters& alphabet, size_t most) {
  Characters characters(random() % (most + 1));
  for (auto& character : characters) character = alphabet[random() % alphabet.size()];
  return characters;
}

std::string joined(const Characters& characters) {
  std::string text;
  for (const std::string_view character : characters) text += character;
  return text;
}

TEST(Like, AgreesWithItsDefinition) {
  std::mt19937 random(1);
  int matches = 0;
  for (int round = 0; round < 20'000; ++round) {
    const Characters text = any_of(random, {"a", "a", "b", "é", "😀", "%"}, round % 2 == 0 ? 4 : 50);
    const Characters pattern = any_of(random, {"a", "b", "é", "%", "%", "_", "\\%"}, 7);
    const bool expected = is_like(text, 0, pattern, 0);
    ASSERT_EQ(LikePattern(joined(pattern)).matches(joined(text)), expected)
        << joined(text) << " LIKE " << joined(pattern);
    matches += expected ? 1 : 0;
  }
  EXPECT_GT(matches, 500);
}

TEST(Like, APrefixEndsAtTheFirstWildcard) {
  EXPECT_EQ(LikePattern("a\\_b_c%").prefix(), "a_b");
  EXPECT_THROW(LikePattern("a\\"), Error);
}

TEST(Key, RealsOrderAsInPostgresql) {
  const double ascending[] = {-HUGE_VAL, -1.5, -1e-320, 0, 1e-320, 2, HUGE_VAL, std::nan("")};
  for (size_t i = 1; i < std::size(ascending); ++i) {
    EXPECT_LT(real_to_number(ascending[i - 1]), real_to_number(ascending[i]));
    EXPECT_EQ(number_to_real(real_to_number(ascending[i - 1])), ascending[i - 1]);
  }
  EXPECT_EQ(real_to_number(-0.0), real_to_number(0.0));
}

std::vector<int64_t> in_pieces(RowidSet set, uint64_t piece, bool descending) {
  std::vector<int64_t> rowids;
  while (!set.empty()) {
    for (RowidSet taken = set.take(piece, descending); !taken.empty();) {
      rowids.push_back(descending ? taken.next(true).last : taken.next(false).first);
      taken.advance_past(rowids.back(), descending);
    }
  }
  return rowids;
}

constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
constexpr int64_t kGreatest = std::numeric_limits<int64_t>::max();

TEST(RowidSet, GivesEachRowidOnceInEitherDirection) {
  const RowidSet set = RowidSet::of({50, kGreatest, 7, 9, 7, kLeast});
  std::vector<int64_t> expected{kLeast, 7, 8, 9, 50, kGreatest};
  EXPECT_EQ(in_pieces(set, 2, false), expected);
  std::reverse(expected.begin(), expected.end());
  EXPECT_EQ(in_pieces(set, 4, true), expected);
  EXPECT_EQ(in_pieces(set.intersect({9, 60}), 1, false), (std::vector<int64_t>{9, 50}));
  EXPECT_TRUE(set.has_more_than(5));
  EXPECT_FALSE(set.has_more_than(6));
}

TEST(RowidSet, SpansAllSixtyFourBits) {
  RowidSet all(kLeast, kGreatest);
  EXPECT_EQ(all.size(), 0x1p64);
  EXPECT_EQ(all.take(uint64_t{1} << 63, false).next(false).last, -1);
  EXPECT_EQ(all.next(false).first, 0);
}

}  // namespace
}  // namespace pgsink::scan
