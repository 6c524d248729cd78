#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/backoff.h"
#include "base/error.h"
#include "source/pacer.h"
#include "values/time.h"

namespace pgsink {

// What a Follower works on. Each method runs any transaction that it needs.
class Followed {
 public:
  enum class Change { None, Altered, Gone };

  virtual ~Followed() = default;

  // Reads the server's definition again, if it may have changed. It is Gone once it has been
  // dropped or paused. This has succeeded before the source is asked for.
  virtual Change check_server(bool was_woken) = 0;

  // The pacer of the source, which is opened if need be.
  virtual Pacer& pacer() = 0;
  virtual void close_source() = 0;

  // Returns nothing if the server was found to have changed. Without subtransactions it may throw
  // SubtransactionNeeded.
  virtual std::optional<PassResult> pass(PassRequest request, bool with_subtransactions) = 0;

  // Whether the exception being handled asks the follower to let another transaction go first.
  // Throws it again if it must end the follower.
  virtual bool must_give_way() = 0;
  virtual void report_failure(const Error& error, bool needs_reload) = 0;
  virtual void show_current(Instant instant) = 0;
  virtual void show_idle(std::string_view reason) = 0;

  virtual Clock::time_point now() = 0;
  // Waits until a descriptor is readable, or the time has come. Returns true if it was woken.
  virtual bool wait(const std::vector<int>& descriptors, Clock::time_point until) = 0;
};

// Runs a pass whenever the source's pacer asks for one, and tries again after a failure.
class Follower {
 public:
  explicit Follower(Followed& followed);

  // Returns when the server is gone.
  void run();

 private:
  void step();
  void check_server();
  void pass(PassRequest request);
  void handle_failure();
  void start_again(Clock::duration delay);

  Followed& followed_;
  Backoff backoff_;
  Backoff schema_backoff_;
  Clock::time_point next_check_;
  Clock::time_point retry_at_;
  Clock::time_point needs_subtransactions_until_;
  bool is_steady_ = false;  // the latest pass left nothing to do
  bool has_backlog_ = false;
  bool was_woken_ = false;
  bool awaits_reload_ = false;
  bool leaving_ = false;
};

}  // namespace pgsink
