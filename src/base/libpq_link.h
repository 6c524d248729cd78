#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/error.h"

struct pg_conn;
struct pg_result;

namespace pgsink {

using LibpqConnection = std::unique_ptr<pg_conn, void (*)(pg_conn*)>;
using LibpqResult = std::unique_ptr<pg_result, void (*)(pg_result*)>;

// One of a result's PG_DIAG_* fields. Empty if it has none.
std::string diagnostic(const pg_result* result, int field);
// The server's error or notice, as it was raised. The SQLSTATE is empty if libpq made the error.
Error error_in(const pg_result* result);

// A libpq connection that never blocks. A cancel ends each wait on it, and so does a long silence.
class LibpqLink {
 public:
  using Clock = std::chrono::steady_clock;

  struct Rules {
    std::chrono::milliseconds timeout{};  // of a silence; zero sets no limit
    // Called at least ten times a second during a wait, which it may end by throwing.
    std::function<void()> on_wait;
    // Asked halfway through a silence. If it says yes, the silence starts anew.
    std::function<bool()> is_at_work;
    // These must throw. The first gets libpq's words.
    std::function<void(const char* cause)> on_loss;
    std::function<void()> on_timeout;
  };

  LibpqLink(LibpqConnection connection, Rules rules);

  pg_conn* get() const { return connection_.get(); }
  int descriptor() const;

  // Returns when libpq has handed all of its output to the system.
  void flush();
  // Waits for it. Null at the end of a statement's results.
  LibpqResult next_result();
  // Takes in what has arrived, without waiting.
  void consume_input();
  bool has_input() const;

  // Returns when there may be more to read, and at least ten times a second.
  void await_input();
  // For a caller that waits on descriptor() instead: starts the clock unless it is running, and
  // throws once the server has been silent for too long.
  void expect_input();
  void end_silence() { silent_since_.reset(); }
  Clock::duration silence() const;

  [[noreturn]] void fail() const;

 private:
  bool is_ready(short events, int milliseconds) const;
  void await(short events);

  LibpqConnection connection_;
  Rules rules_;
  std::optional<Clock::time_point> silent_since_;
  bool has_asked_ = false;  // during this silence
};

}  // namespace pgsink
