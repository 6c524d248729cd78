#include "sink/record_cache.h"

#include <gtest/gtest.h>

#include <limits>
#include <random>

#include "records_in_memory.h"

namespace pgsink {
namespace {

using Ids = std::numeric_limits<int64_t>;

std::string text_of(const RecordStore::Records& records) {
  std::string text;
  for (const auto& [id, bytes] : records) text += std::to_string(id) + "=" + bytes + " ";
  return text;
}

TEST(RecordCache, AgreesWithItsStoreThroughWritesAndRollbacks) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    const auto any_id = [&]() -> int64_t {
      const auto id = static_cast<int64_t>(random() % 40);
      return id == 0 ? Ids::min() : (id == 1 ? Ids::max() : id);
    };
    RecordsInMemory plain;
    auto committed = plain.stored;
    RecordCache cache(seed % 3 == 0 ? 2000 : 1'000'000);
    cache.begin(plain);
    for (int step = 0; step < 300; ++step) {
      const RecordStore::Series series{random() % 2 == 0 ? "a" : "b", "kind"};
      const auto [first, last] = std::minmax({any_id(), any_id()});
      const auto limit = static_cast<int64_t>(random() % 5 + 1);
      const auto action = random() % 40;
      if (action < 15) {
        cache.write(series, {{first, action < 4 ? "" : std::to_string(step)}});
      } else if (action < 25) {
        ASSERT_EQ(text_of(cache.read(series, first, last, limit)),
                  text_of(plain.read(series, first, last, limit)));
      } else if (action < 32) {
        ASSERT_EQ(text_of(cache.read_last(series, first, last)),
                  text_of(plain.read_last(series, first, last)));
      } else if (action < 35) {
        cache.end();
        committed = plain.stored;
      } else if (action < 38) {
        cache.undo();
        plain.stored = committed;
      } else {
        action == 38 ? cache.clear(series.table) : cache.load_all();
      }
    }
  }
}

TEST(RecordCache, AsksOnceForWhatItHasReadOrWritten) {
  RecordsInMemory plain;
  RecordCache cache(10'000);
  cache.begin(plain);
  EXPECT_TRUE(cache.read({"t", "k"}, 1, 100, 10).empty());
  cache.write({"t", "k"}, {{5, "five"}});
  EXPECT_EQ(text_of(cache.read_last({"t", "k"}, 1, 50)), "5=five ");
  EXPECT_EQ(plain.reads, 1);
}

}  // namespace
}  // namespace pgsink
