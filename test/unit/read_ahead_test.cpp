#include "rows/read_ahead.h"

#include <gmock/gmock.h>

#include <atomic>
#include <numeric>
#include <thread>

namespace pgsink {
namespace {

// Batches that carry their number, and `bytes` of values each.
struct Counting {
  BatchSource source() {
    const auto fill = [this](Batch& batch) {
      if (filled == fails_at) throw Error(sqlstate::kIoError, "unreadable");
      batch.rows.arena.allocate(bytes);
      batch.facts.push_back({.rowid = filled++});
      return filled < batches;
    };
    return {.fill = fill, .stop = [] {}};
  }

  int batches;
  size_t bytes = 0;
  int fails_at = -1;
  std::atomic<int> filled = 0;
};

TEST(ReadAhead, PassesEveryBatchInOrder) {
  for (const int count : {1, 2, 500}) {
    Counting counting{count};
    std::vector<int64_t> seen;
    read_ahead(
        counting.source(), [&](Batch& batch) { seen.push_back(batch.facts.at(0).rowid); }, nullptr);
    std::vector<int64_t> all(static_cast<size_t>(count));
    std::iota(all.begin(), all.end(), 0);
    EXPECT_EQ(seen, all);
  }
}

TEST(ReadAhead, HoldsOnlyTwoHugeBatches) {
  Counting counting{20, size_t{50} << 20};
  read_ahead(
      counting.source(),
      [&](Batch& batch) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        EXPECT_LE(counting.filled, batch.facts[0].rowid + 2);
      },
      nullptr);
}

TEST(ReadAhead, HoldsOnlySomeTinyBatches) {
  Counting counting{5000};
  const auto consume = [&](Batch& batch) {
    if (batch.facts[0].rowid == 0) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    EXPECT_LE(counting.filled, batch.facts[0].rowid + 100);
  };
  read_ahead(counting.source(), consume, nullptr);
}

TEST(ReadAhead, DoesAChoreWhenNothingIsWaiting) {
  Counting counting{3};
  DeferredWork deferred;
  int done = 0;
  deferred.add([&] { ++done; });
  read_ahead(
      counting.source(), [](Batch&) {}, &deferred);
  EXPECT_EQ(done, 1);
}

TEST(ReadAhead, ThrowsWhatEitherSideThrows) {
  Counting failing{100, 0, 7};
  EXPECT_THROW(read_ahead(
                   failing.source(), [](Batch&) {}, nullptr),
               Error);
  Counting endless{INT32_MAX, size_t{1} << 20};
  EXPECT_THROW(read_ahead(
                   endless.source(), [](Batch&) { throw std::bad_alloc(); }, nullptr),
               std::bad_alloc);
}

}  // namespace
}  // namespace pgsink
