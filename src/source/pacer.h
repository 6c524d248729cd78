#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "source/request.h"

namespace pgsink {

using Clock = std::chrono::steady_clock;

// Decides when a follower runs which pass. It is called outside any transaction.
class Pacer {
 public:
  Pacer() = default;
  virtual ~Pacer() = default;
  Pacer(const Pacer&) = delete;
  Pacer& operator=(const Pacer&) = delete;

  // Takes in what has happened, and returns the pass to run now, if any.
  virtual std::optional<PassRequest> due() = 0;

  // That pass has committed.
  virtual void passed(const PassResult& result) = 0;

  // When due() has returned nothing: ask again at this time, or once a descriptor is readable.
  virtual Clock::time_point next_look() const = 0;
  virtual std::vector<int> descriptors() const = 0;

  // When due() has returned nothing: whether the target is known to be current.
  virtual bool is_current() const = 0;
  // When is_current(): the moment that it speaks of, if due() was called at `asked_at`.
  virtual Instant current_at(Instant asked_at) const { return asked_at; }
};

}  // namespace pgsink
