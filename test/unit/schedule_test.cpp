#include "source/sqlite/schedule.h"

#include <gtest/gtest.h>

#include <map>

#include "base/backoff.h"

namespace pgsink {
namespace {

using namespace std::chrono_literals;
using Work = Schedule::Work;

// A follower on a pretend clock, with an interval of 10 s.
class ScheduleTest : public testing::Test {
 protected:
  ScheduleTest() {
    run_for(1s);
    passes_.clear();
  }

  // The source commits every `commit_gap`, or never.
  void run_for(Clock::duration span, Clock::duration commit_gap = {}) {
    Clock::time_point next_commit = now_;
    for (const Clock::time_point end = now_ + span; now_ < end; now_ += 1ms) {
      if (commit_gap > 0ms && now_ >= next_commit) {
        schedule_.source_changed(now_);
        next_commit = now_ + commit_gap;
      }
      if (schedule_.is_surveying() && now_ >= survey_ends_) schedule_.survey_finished(survey_cost_);
      const Schedule::Next next = schedule_.next(now_);
      if (next.at > now_) continue;
      ++passes_[next.work];
      schedule_.started(next.work, now_);
      now_ += next.work == Work::Quick ? quick_cost_ : 1ms;
      schedule_.finished(now_, false);
      if (next.work == Work::Survey) survey_ends_ = now_ + survey_cost_;
    }
  }

  Schedule schedule_{10s};
  Clock::time_point now_ = Clock::time_point() + 24h;
  Clock::time_point survey_ends_;
  Clock::duration quick_cost_ = 1ms;
  Clock::duration survey_cost_ = 10ms;
  std::map<Work, int> passes_;
};

TEST_F(ScheduleTest, AQuietSourceIsNeverCompared) {
  run_for(60s);
  EXPECT_EQ(passes_, (std::map<Work, int>{{Work::Recent, 6}}));
  EXPECT_TRUE(schedule_.has_caught_up());
}

TEST_F(ScheduleTest, OneCommitBringsAQuickPassAtOnceAndOneComparison) {
  schedule_.source_changed(now_);
  EXPECT_FALSE(schedule_.has_caught_up());
  run_for(1ms);
  EXPECT_EQ(passes_[Work::Quick], 1);
  run_for(60s);
  EXPECT_EQ(passes_[Work::Compare], 1);
}

TEST_F(ScheduleTest, AComparisonOnTheHeelsOfAWriteIsNotTheLast) {
  run_for(20s);
  schedule_.source_changed(now_);  // its commit may still be waiting for the disk
  run_for(60s);
  EXPECT_EQ(passes_[Work::Compare], 2);
}

TEST_F(ScheduleTest, ComparesEveryIntervalWhileTheSourceChanges) {
  run_for(60s, 10ms);
  EXPECT_EQ(passes_[Work::Compare], 6);
}

TEST_F(ScheduleTest, ASlowComparisonTakesATwentiethOfTheTime) {
  survey_cost_ = 3s;
  run_for(600s, 100ms);
  EXPECT_EQ(passes_[Work::Compare], 10);
}

TEST_F(ScheduleTest, ASlowQuickPassIsRareWhileBusyAndFollowsInALull) {
  quick_cost_ = 100ms;
  run_for(60s, 10ms);
  const int while_busy = passes_[Work::Quick];
  EXPECT_LE(while_busy, 13);
  EXPECT_GT(passes_[Work::Recent], 5000);
  run_for(1s);
  EXPECT_EQ(passes_[Work::Quick], while_busy + 1);
}

TEST(Backoff, DoublesWithJitterUpToItsLimit) {
  Backoff backoff(100ms, 400ms);
  for (const auto whole : {100ms, 200ms, 400ms, 400ms}) {
    const auto delay = backoff.next();
    EXPECT_LE(delay, whole);
    EXPECT_GE(delay, whole * 3 / 4);
  }
  backoff.reset();
  EXPECT_LE(backoff.next(), 100ms);
}

}  // namespace
}  // namespace pgsink
