#pragma once

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "source/postgres/dialer.h"

namespace pgsink::postgres {

// A row of a result. NULL reads as empty text, false and zero.
struct Record {
  const std::string& text(size_t field) const { return fields.at(field); }
  bool flag(size_t field) const { return text(field) == "t"; }
  int64_t integer(size_t field) const { return std::strtoll(text(field).c_str(), nullptr, 10); }
  uint32_t oid(size_t field) const { return static_cast<uint32_t>(integer(field)); }

  std::vector<std::string> fields;
};

// A session on the source, whose output settings are fixed. A cancel ends any wait, and so does a
// silence as long as the login's timeout.
class Connection {
 public:
  enum class Use {
    Queries,
    Replication,  // takes queries too
    CleanUp,      // during an abort: never calls the host, and gives up after a few seconds
    Probe,        // asks whether another session is at work, and gives up in half the timeout
  };

  Connection(const Login& login, Use use);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // Leads to the very host and address that this connection has reached.
  const Login& login() const { return login_; }
  int version() const;
  int source_pid() const;
  // The source must report a lock that it cannot get before we take its silence for a failure.
  std::chrono::milliseconds lock_timeout() const { return login_.timeout * 3 / 4; }

  // The rows of the last statement.
  std::vector<Record> query(const std::string& sql);
  Record query_one(const std::string& sql);

  // Until COMMIT, queries see the source as the first of them does.
  void begin_snapshot() { query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"); }
  bool is_in_transaction() const;

  // A query that nobody waits for. Its row is kept for answer(), even if others are run meanwhile.
  void ask(const std::string& sql);
  bool is_asking() const { return asking_; }
  std::optional<Record> answer();

  // ---- Statements that may take long. The source may be silent for as long as a second
  // connection finds it at work on them.

  void send(const std::string& sql);
  // Does not wait.
  bool has_results();
  std::vector<Record> results();

  // Sends it and waits for its rows.
  std::vector<Record> long_query(const std::string& sql);
  // For COPY TO STDOUT and START_REPLICATION.
  void start_copy(const std::string& sql);
  // After send().
  void await_copy();
  bool is_copying() const { return copying_; }
  // The next message if it has arrived. It lasts until the next one is asked for.
  std::optional<std::string_view> poll_copy();
  // Waits for it. Nothing after the last.
  std::optional<std::string_view> read_copy();
  void write_copy(std::string_view message);

  // Returns when there may be more to read, and at least ten times a second.
  void await_input() { link_.await_input(); }
  // For a caller that waits on descriptor() instead: starts the clock unless it is running, and
  // throws once the source has been silent for too long.
  void expect_input() { link_.expect_input(); }
  int descriptor() const { return link_.descriptor(); }

 private:
  using Clock = std::chrono::steady_clock;

  LibpqConnection connect();
  LibpqLink::Rules link_rules();
  bool is_at_work() const;

  Login login_;
  Use use_;
  std::optional<Clock::time_point> gives_up_at_;
  LibpqLink link_;
  std::unique_ptr<char, void (*)(void*)> message_;
  bool may_take_long_ = false;
  bool copying_ = false;
  bool asking_ = false;
  std::optional<Record> answer_;
};

// Asks `is_done` until it says yes, for what no descriptor announces. `awaited` completes "the
// source has not", in the error after the timeout.
void poll_until(const Connection& source, std::string_view awaited,
                const std::function<bool()>& is_done);

void pause_briefly();

}  // namespace pgsink::postgres
