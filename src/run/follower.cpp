#include "run/follower.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/current_error.h"
#include "sink/schema_lock.h"
#include "source/source.h"
#include "source/source_changed.h"

namespace pgsink {
namespace {

using namespace std::chrono_literals;

// How soon an idle follower notices ALTER SERVER or DROP SERVER.
constexpr auto kCheckInterval = 1s;
constexpr auto kAfterGivingWay = 800ms;
// Rows that the target rejects tend to come again, and each would cost a whole pass.
constexpr auto kWithSubtransactions = 10s;

template <typename Kind>
bool is_a(const std::exception& failure) {
  return dynamic_cast<const Kind*>(&failure) != nullptr;
}

}  // namespace

Follower::Follower(Followed& followed)
    : followed_(followed), backoff_(250ms, 60s), schema_backoff_(kAfterGivingWay, 10s) {}

void Follower::run() {
  while (!leaving_) {
    try {
      step();
    } catch (const std::exception& failure) {
      if (followed_.must_give_way()) {
        // That is no failure, though the lag grows meanwhile.
        // A whole fleet may be waiting for the schema, and must not starve the host that has it.
        start_again(is_a<SchemaBusy>(failure) ? schema_backoff_.next() : kAfterGivingWay);
        followed_.show_idle("waiting for a lock on the target");
      } else if (is_a<SourceChanged>(failure)) {
        // A read has lost a race with the source's owner. The pacer says when to try again.
      } else if (is_a<SubtransactionNeeded>(failure)) {
        needs_subtransactions_until_ = followed_.now() + kWithSubtransactions;
        start_again({});
      } else if (is_a<ServerAltered>(failure)) {
        next_check_ = {};
        start_again({});
      } else {
        awaits_reload_ = is_a<NeedsReload>(failure);
        handle_failure();
      }
    }
  }
}

void Follower::step() {
  if (followed_.now() >= next_check_) check_server();
  if (leaving_) return;

  Clock::time_point wake_at = retry_at_;
  std::vector<int> descriptors;
  if (followed_.now() >= retry_at_) {
    Pacer& pacer = followed_.pacer();
    // The pacer's answer covers all that the source had committed by this time.
    const Instant asked_at = current_instant();
    if (std::optional<PassRequest> request = pacer.due()) return pass(std::move(*request));
    if (has_backlog_) return pass({.depth = Depth::Recent, .piece = 1s});
    if (pacer.is_current()) followed_.show_current(pacer.current_at(asked_at));
    followed_.show_idle("waiting for changes");
    wake_at = pacer.next_look();
    descriptors = pacer.descriptors();
  }
  if (followed_.wait(descriptors, std::min(wake_at, next_check_))) {
    // pgsink_pause and pgsink_reload wake us.
    if (std::exchange(awaits_reload_, false)) retry_at_ = {};
    next_check_ = {};
    was_woken_ = true;
  }
}

void Follower::check_server() {
  // If this fails, it is tried again with the same pauses as a pass.
  next_check_ = Clock::time_point::max();
  const Followed::Change change = followed_.check_server(std::exchange(was_woken_, false));
  next_check_ = followed_.now() + kCheckInterval;
  leaving_ = change == Followed::Change::Gone;
  if (change != Followed::Change::Altered) return;
  // The new options may be the remedy.
  backoff_.reset();
  start_again({});
}

void Follower::pass(PassRequest request) {
  const bool with_subtransactions = !is_steady_ || followed_.now() < needs_subtransactions_until_;
  const std::optional<PassResult> result = followed_.pass(std::move(request), with_subtransactions);
  if (!result) {
    next_check_ = {};
    was_woken_ = true;
    return start_again({});
  }
  followed_.pacer().passed(*result);
  is_steady_ = !result->unfinished;
  schema_backoff_.reset();
  has_backlog_ = result->has_backlog;
  backoff_.reset();
}

void Follower::handle_failure() {
  const Backoff::Duration delay = backoff_.next();
  start_again(delay);
  followed_.report_failure(current_error(), awaits_reload_);
  followed_.show_idle(
      fmt::format("retrying in {:.1f} s", static_cast<double>(delay.count()) / 1000));
}

// What the source remembers may stem from a pass that was rolled back.
void Follower::start_again(Clock::duration delay) {
  followed_.close_source();
  is_steady_ = has_backlog_ = false;
  retry_at_ = followed_.now() + delay;
  if (next_check_ == Clock::time_point::max()) next_check_ = retry_at_;
}

}  // namespace pgsink
