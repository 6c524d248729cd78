#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/libpq_link.h"

namespace pgsink::cli {

using Parameters = std::vector<std::optional<std::string>>;
using Row = std::vector<std::string>;  // NULL is empty
using Rows = std::vector<Row>;

using NoticeHandler = std::function<void(const Error& notice, bool is_warning)>;

// A session for calling the extension. Errors arrive as Error.
class Connection {
 public:
  // An empty `dsn` leaves all to the PG* variables.
  explicit Connection(const std::string& dsn);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  Rows query(const std::string& sql, const Parameters& parameters = {});
  std::string value(const std::string& sql, const Parameters& parameters = {});

  // For a statement that may take long. A signal cancels it, and throws Interrupted. `tick` is
  // called several times a second, and `on_notice` gets each NOTICE and WARNING, which are
  // otherwise printed. Only for the main thread.
  Rows work(const std::string& sql, const Parameters& parameters,
            const std::function<void()>& tick = {}, const NoticeHandler& on_notice = {});

  // Lifts the session's time limits, and finds the extension.
  void set_up_session();
  // Says whether the extension exists in this database. Its functions then need no schema name.
  bool find_extension();
  bool is_open() const;
  bool is_pooled();

 private:
  void send(const std::string& sql, const Parameters& parameters);
  Rows receive();
  Error failure() const;

  NoticeHandler on_notice_;  // set only while work() runs
  LibpqConnection connection_;
};

}  // namespace pgsink::cli
