#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

struct pg_conn;

namespace pgsink::cli {

using Parameters = std::vector<std::optional<std::string>>;
using Row = std::vector<std::string>;  // NULL is empty
using Rows = std::vector<Row>;

// Throws where libpq cannot read `dsn`, or would take a piece of the password for something else.
// No error repeats it.
void check_dsn(const std::string& dsn);

// A session in which the extension's functions need no schema name. Errors arrive as Error.
class Connection {
 public:
  // An empty `dsn` leaves all to the PG* variables.
  explicit Connection(const std::string& dsn);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  Rows query(const std::string& sql, const Parameters& parameters = {});
  std::string value(const std::string& sql, const Parameters& parameters = {});

  // For a statement that may take long. A signal cancels it, and throws Interrupted. `tick` is
  // called several times a second. Only for the main thread.
  Rows work(const std::string& sql, const Parameters& parameters,
            const std::function<void()>& tick = {});

  // Says whether the extension exists in this database.
  bool find_extension();
  bool is_open() const;

  // Gets each NOTICE and WARNING. By default they are printed.
  std::function<void(const Error& notice, bool is_warning)> on_notice;

 private:
  void send(const std::string& sql, const Parameters& parameters);
  Rows receive();
  Error failure() const;

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
};

}  // namespace pgsink::cli
