#pragma once

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "source/postgres/login.h"

struct pg_conn;

namespace pgsink::postgres {

// The source, or the way to it, has failed.
class SourceError : public Error {
 public:
  using Error::Error;
};

// A row of a result. NULL reads as empty text, false and zero.
struct Record {
  const std::string& text(size_t field) const { return fields.at(field); }
  bool flag(size_t field) const { return text(field) == "t"; }
  int64_t integer(size_t field) const { return std::strtoll(text(field).c_str(), nullptr, 10); }
  uint32_t oid(size_t field) const { return static_cast<uint32_t>(integer(field)); }

  std::vector<std::string> fields;
};

// A session on the source, whose output settings are fixed. A cancel ends any wait.
class Connection {
 public:
  enum class Use {
    Queries,
    Replication,  // takes queries too
    CleanUp,      // during an abort: never calls the host, and gives up after a few seconds
  };

  Connection(const Login& login, Use use);

  // The rows of the last statement.
  std::vector<Record> query(const std::string& sql);
  Record query_one(const std::string& sql);
  int version() const;
  int source_pid() const;

  // Until COMMIT, queries see the source as the first of them does.
  void begin_snapshot() { query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"); }
  bool is_in_transaction() const;

  // ---- COPY TO STDOUT and START_REPLICATION

  void start_copy(const std::string& sql);
  // The same in two steps, between which the source works on it.
  void send(const std::string& sql);
  void await_copy();
  bool is_copying() const { return copying_; }
  // The next message if it has arrived. It lasts until the next one is asked for.
  std::optional<std::string_view> poll_copy();
  // Waits for it. Nothing after the last.
  std::optional<std::string_view> read_copy();
  void write_copy(std::string_view message);

  // Returns when there may be more to read, and at least ten times a second.
  void await_input();
  int descriptor() const;

 private:
  void connect(const Login& login, Use use);
  bool await(short events);
  void flush();
  std::vector<Record> collect_results();
  [[noreturn]] void fail() const;

  std::string server_;
  std::optional<std::chrono::steady_clock::time_point> gives_up_at_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
  std::unique_ptr<char, void (*)(void*)> message_;
  bool copying_ = false;
};

// For what no descriptor announces.
void pause_briefly();

}  // namespace pgsink::postgres
