#pragma once

#include "base/worker.h"
#include "source/sqlite/pages/page_comparison.h"
#include "values/time.h"

namespace pgsink {

// How a follower closes a gap in the WAL that no single pass has been able to close. A thread
// compares one stretch after another while passes go on with the commits that the WAL does show. It
// needs neither a lock nor a steady file: a page that is written meanwhile is in the WAL, or else
// leads to another round.
class BackgroundComparison {
 public:
  using Clock = std::chrono::steady_clock;

  struct Step {
    PageSet pages;
    // At the end of a round: every page that differed at this time has now been given.
    std::optional<Instant> complete_as_of;
    // The WAL covered the whole round too, so every page that differs has been given.
    bool is_complete = false;
  };

  // Until then, a pass should compare the pages itself, which keeps source transactions whole. The
  // time counts from the first attempt. Nothing if the file is small or has no WAL, so that the
  // pass must always compare it.
  std::optional<Clock::time_point> takes_over_at(const FileImage& image);
  // Each pass after that time calls this. `follows_last_pass` says whether the WAL covers the time
  // since the previous one.
  Step step(RecordStore& store, const std::set<TreeId>& trees,
            const std::shared_ptr<const FileImage>& image, bool follows_last_pass, Instant now);
  // Until this is called, step() gives the same pages again, since their pass may have been undone.
  void pass_succeeded(bool gap_remains);
  // When the next pass is due, or if the thread is still busy, when to ask again.
  Clock::time_point next_step() const;

 private:
  struct Job {
    Job(RecordStore& store, const std::set<TreeId>& trees, uint32_t stretch,
        const std::shared_ptr<const FileImage>& read);

    std::shared_ptr<const FileImage> image;
    PageComparison comparison;
    Worker worker;
  };

  Step advance(RecordStore& store, const std::set<TreeId>& trees,
               const std::shared_ptr<const FileImage>& image, Instant now);

  std::optional<Clock::time_point> takes_over_at_;
  std::optional<Step> unconfirmed_;
  std::set<TreeId> trees_;
  std::unique_ptr<Job> job_;
  uint32_t stretch_ = 0;
  bool is_unbroken_ = true;
  Instant round_as_of_ = 0;
  Clock::time_point round_began_;
  Clock::time_point rest_until_;
};

}  // namespace pgsink
