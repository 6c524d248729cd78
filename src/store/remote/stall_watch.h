#pragma once

#include <atomic>
#include <chrono>
#include <functional>

namespace pgsink::remote {

// Tells a long read of the source when to give up its locks, which may cost it its work so far.
// That is right for a silent network or a lock on the target, but not for a statement that is slow.
class StallWatch {
 public:
  using Clock = std::chrono::steady_clock;

  // `is_at_work` opens a connection and may block, so it is asked only while somebody is watching.
  void note(Clock::duration silence, const std::function<bool()>& is_at_work);
  // Any thread may ask.
  bool is_stalled();

 private:
  std::atomic<Clock::time_point> stalled_from_ = Clock::time_point::max();
  std::atomic<bool> is_watched_ = false;
  Clock::duration asked_after_{};  // so much of the present silence
};

}  // namespace pgsink::remote
