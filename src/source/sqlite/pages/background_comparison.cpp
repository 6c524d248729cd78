#include "source/sqlite/pages/background_comparison.h"

#include <algorithm>

namespace pgsink {
namespace {

// This is shorter than the wait of ReadAttempts, so a gap does not lead to a lock on the file.
constexpr auto kLongestDelayOfCommits = std::chrono::seconds(1);
constexpr auto kPoll = std::chrono::milliseconds(2);
// If the owner keeps removing its WAL, rounds never stop. Resting limits them to a quarter of a
// core.
constexpr int kRestPerRound = 3;

}  // namespace

BackgroundComparison::Job::Job(RecordStore& store, const std::set<TreeId>& trees, uint32_t stretch,
                               const std::shared_ptr<const FileImage>& read)
    : image(read),
      comparison(store, trees, stretch, read),
      worker([this] { comparison.run(); }, [this] { comparison.stop(); }) {}

// Without a WAL, passes could find no commit while the thread works. A small file is copied to
// memory and compared there.
std::optional<BackgroundComparison::Clock::time_point> BackgroundComparison::takes_over_at(
    const FileImage& image) {
  if (!image.is_wal() || image.size() <= FileImage::kLargestCopy) return std::nullopt;
  if (!takes_over_at_) takes_over_at_ = Clock::now() + kLongestDelayOfCommits;
  return takes_over_at_;
}

BackgroundComparison::Step BackgroundComparison::step(RecordStore& store,
                                                      const std::set<TreeId>& trees,
                                                      const std::shared_ptr<const FileImage>& image,
                                                      bool follows_last_pass, Instant now) {
  is_unbroken_ &= follows_last_pass;
  if (!std::ranges::includes(trees_, trees)) {
    job_.reset();
    unconfirmed_.reset();
  }
  if (!unconfirmed_) unconfirmed_ = advance(store, trees, image, now);
  unconfirmed_->is_complete = unconfirmed_->complete_as_of && is_unbroken_;
  return *unconfirmed_;
}

void BackgroundComparison::pass_succeeded(bool gap_remains) {
  unconfirmed_.reset();
  if (gap_remains) return;
  takes_over_at_.reset();
  job_.reset();
  rest_until_ = {};
}

BackgroundComparison::Step BackgroundComparison::advance(
    RecordStore& store, const std::set<TreeId>& trees,
    const std::shared_ptr<const FileImage>& image, Instant now) {
  Step step;
  if (job_ == nullptr) {
    if (Clock::now() < rest_until_) return step;
    trees_ = trees;
    stretch_ = 0;
    is_unbroken_ = true;
    round_as_of_ = now;
    round_began_ = Clock::now();
  } else if (!job_->worker.finished()) {
    return step;
  } else {
    const std::unique_ptr<Job> done = std::move(job_);
    done->worker.finish();
    step.pages = done->comparison.differing_pages();
    if (!done->image->is_intact()) {
      // The owner may have overwritten the frames that stood in for these.
      for (const PageNumber page : done->image->logged_pages()) step.pages.insert(page);
    }
    if (done->comparison.is_last()) {
      step.complete_as_of = round_as_of_;
      rest_until_ = Clock::now() + (Clock::now() - round_began_) * kRestPerRound;
      return step;
    }
  }
  job_ = std::make_unique<Job>(store, trees_, stretch_++, image);
  return step;
}

BackgroundComparison::Clock::time_point BackgroundComparison::next_step() const {
  if (job_ == nullptr) return rest_until_;
  return job_->worker.finished() ? Clock::time_point() : Clock::now() + kPoll;
}

}  // namespace pgsink
