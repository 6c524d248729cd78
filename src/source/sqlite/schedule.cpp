#include "source/sqlite/schedule.h"

#include <algorithm>

namespace pgsink {
namespace {

using namespace std::chrono_literals;

// A write shows in the files a moment before its commit shows to readers, or an fsync before it.
constexpr auto kSettled = 30ms;
constexpr auto kSurelySettled = 1s;

// A quick pass scans some tables whole. Where that is slow, it must hold up few commits: most
// wake-ups then look only at the newest rows.
constexpr auto kCheapQuickPass = 4ms;
constexpr int kQuickPassesApartWhenBusy = 50;
constexpr int kQuickPassesApartWhenQuiet = 4;

constexpr int kFullPassesApart = 20;  // 5% of a core

}  // namespace

void Schedule::source_changed(Clock::time_point now) {
  changed_ = true;
  changed_at_ = now;
}

void Schedule::survey_finished(Duration cost) {
  phase_ = Phase::Surveyed;
  survey_cost_ = cost;
}

Schedule::Next Schedule::next(Clock::time_point now) const {
  if (phase_ == Phase::Loading) return {Work::Load, not_before_};
  if (phase_ == Phase::Surveyed) return {Work::Compare, not_before_};

  // Without a change, a pass now and then still notices a target that was truncated.
  Next soonest{Work::Recent, finished_at_ + interval_};
  const auto consider = [&](Work work, Clock::time_point at) {
    if (std::max(at, now) <= std::max(soonest.at, now)) soonest = {work, at};
  };
  if (changed_) {
    const bool affordable = quick_cost_ <= kCheapQuickPass ||
                            now >= quick_finished_at_ + quick_cost_ * kQuickPassesApartWhenBusy;
    consider(affordable ? Work::Quick : Work::Recent, now);
  } else if (quick_started_at_ < changed_at_ + kSettled) {
    consider(Work::Quick, std::max(changed_at_ + kSettled,
                                   quick_finished_at_ + quick_cost_ * kQuickPassesApartWhenQuiet));
  } else if (started_at_ < changed_at_ + kSurelySettled) {
    consider(Work::Recent, changed_at_ + kSurelySettled);
  }
  if (phase_ == Phase::Following && (loaded_in_pieces_ || full_started_at_ < changed_at_)) {
    consider(Work::Survey, full_due_at_);
  } else if (phase_ == Phase::Following && full_started_at_ < changed_at_ + kSurelySettled) {
    consider(Work::Survey, std::max(full_due_at_, changed_at_ + kSurelySettled));
  }
  soonest.at = std::max(soonest.at, not_before_);
  return soonest;
}

void Schedule::started(Work work, Clock::time_point now) {
  work_ = work;
  started_at_ = now;
  changed_ = false;
  if (work == Work::Load || work == Work::Quick) quick_started_at_ = now;
  if (work == Work::Load || work == Work::Survey) full_started_at_ = now;
}

void Schedule::finished(Clock::time_point now, bool unfinished) {
  const Duration cost = now - started_at_;
  finished_at_ = now;
  // Commits that come meanwhile share the next pass, and the owner's checkpoint gets a gap.
  not_before_ = now + std::min<Duration>(cost / 4, 10ms);
  if (work_ == Work::Quick) {
    quick_finished_at_ = now;
    quick_cost_ = cost;
  } else if (work_ == Work::Survey) {
    phase_ = Phase::Surveying;
    loaded_in_pieces_ = false;
  } else if (work_ == Work::Compare) {
    phase_ = Phase::Following;
    full_due_at_ = full_started_at_ + std::max(interval_, (survey_cost_ + cost) * kFullPassesApart);
  } else if (work_ == Work::Load) {
    // The rows of early pieces may have changed while the later ones were read.
    loaded_in_pieces_ |= unfinished;
    if (!unfinished) phase_ = Phase::Following;
    full_due_at_ = loaded_in_pieces_ ? now : now + interval_;
  }
}

}  // namespace pgsink
