#pragma once

#include <algorithm>
#include <chrono>
#include <random>

namespace pgsink {

// Waits that double up to a limit. Each is cut by up to a quarter, so that followers which failed
// together do not retry together.
class Backoff {
 public:
  using Duration = std::chrono::milliseconds;

  Backoff(Duration first, Duration longest) : first_(first), longest_(longest), next_(first) {}

  Duration next() {
    const Duration whole = next_;
    next_ = std::min(next_ * 2, longest_);
    return whole -
           Duration(std::uniform_int_distribution<Duration::rep>(0, whole.count() / 4)(random_));
  }

  void reset() { next_ = first_; }

 private:
  Duration first_;
  Duration longest_;
  Duration next_;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace pgsink
