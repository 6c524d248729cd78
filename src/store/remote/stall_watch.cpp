#include "store/remote/stall_watch.h"

#include <algorithm>

namespace pgsink::remote {

void StallWatch::note(Clock::duration silence, const std::function<bool()>& is_at_work) {
  using namespace std::chrono_literals;
  if (silence <= asked_after_) {
    stalled_from_ = Clock::time_point::max();
    asked_after_ = {};
    is_watched_ = false;
  }
  if (silence < asked_after_ + 1s || !is_watched_.exchange(false)) return;
  asked_after_ = silence;
  // If the network is silent, the question gets no answer either.
  stalled_from_ = std::min(stalled_from_.load(), Clock::now() + 2s);
  stalled_from_ = is_at_work() ? Clock::time_point::max() : Clock::now();
}

bool StallWatch::is_stalled() {
  is_watched_ = true;
  return Clock::now() >= stalled_from_.load();
}

}  // namespace pgsink::remote
