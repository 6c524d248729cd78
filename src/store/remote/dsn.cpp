#include "store/remote/dsn.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <array>
#include <cstdlib>

#include "plan/spelling.h"
#include "values/ascii.h"

namespace pgsink::remote {
namespace {

using namespace std::chrono_literals;
using ConnectionOptions = std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>;

// The connection string is passed as "dbname", so it overrides the defaults that come before it.
template <typename Open>
auto with_parameters(const std::string& dsn, Open open) {
  const std::array<const char*, 8> keys = {
      "connect_timeout",           "keepalives_idle", "keepalives_interval", "keepalives_count",
      "fallback_application_name", "dbname",          "client_encoding",     nullptr};
  const char* timeout = std::getenv("PGCONNECT_TIMEOUT") == nullptr ? "10" : "";
  const std::array values = {timeout, "30", "10", "3", "pgsink", dsn.c_str(), "UTF8"};
  return open(keys.data(), values.data(), 1);
}

// An unescaped @ or / in a URL's password moves a piece of it into another parameter, where libpq's
// errors would show it.
bool holds_stray_password(std::string_view keyword, std::string_view value) {
  if (keyword == "port") return value.find_first_not_of("0123456789,") != std::string_view::npos;
  if (keyword == "dbname") return value.find('@') != std::string_view::npos;
  // A socket's folder may have any name, and an abstract socket's starts with @.
  return keyword == "host" && !value.starts_with('/') &&
         value.find('@', 1) != std::string_view::npos;
}

}  // namespace

void check_dsn(const std::string& dsn) {
  const auto unreadable = [](std::string_view cause) {
    return Error(sqlstate::kInvalidParameter, fmt::format("is no connection string: {}", cause),
                 "Write postgres://user:password@host/database with @ : / ? in the password "
                 "percent-encoded, or host=... dbname=.... Only libpq's parameters are known.");
  };
  char* complaint = nullptr;
  const ConnectionOptions options(PQconninfoParse(dsn.c_str(), &complaint), PQconninfoFree);
  if (!options) {
    const std::string cause = complaint == nullptr ? "out of memory" : complaint;
    PQfreemem(complaint);
    if (cause.starts_with("missing")) throw unreadable("an = is missing");
    throw unreadable(trim(cause.substr(0, cause.find_first_of(":\""))));
  }
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr && holds_stray_password(option->keyword, option->val)) {
      throw unreadable(fmt::format("its {} is malformed", option->keyword));
    }
  }
}

LibpqConnection connect(const std::string& dsn) {
  LibpqConnection connection(with_parameters(dsn, PQconnectdbParams), PQfinish);
  if (PQstatus(connection.get()) == CONNECTION_OK) return connection;
  throw Error(sqlstate::kConnectionFailure,
              "cannot connect to PostgreSQL: " + first_line(PQerrorMessage(connection.get())),
              dsn.empty() ? "Set PGHOST, PGUSER and PGDATABASE, or give a config with -c."
                          : "Check target.dsn, and that the server is running.");
}

bool is_alive(const std::string& dsn) { return with_parameters(dsn, PQpingParams) == PQPING_OK; }

std::chrono::milliseconds silence_limit(pg_conn* connection) {
  const ConnectionOptions options(PQconninfo(connection), PQconninfoFree);
  for (const auto* option = options.get(); option && option->keyword != nullptr; ++option) {
    if (option->val == nullptr || std::string_view(option->keyword) != "tcp_user_timeout") continue;
    const int milliseconds = ascii::parse_number<int>(option->val).value_or(0);
    if (milliseconds > 0) return std::chrono::milliseconds(milliseconds);
  }
  return 1min;
}

// A pooler makes up a process id of its own.
bool is_pooled(pg_conn* connection, int backend_pid) {
  return PQbackendPID(connection) != backend_pid;
}

void cancel(pg_conn* connection) {
  const std::unique_ptr<PGcancel, decltype(&PQfreeCancel)> request(PQgetCancel(connection),
                                                                   PQfreeCancel);
  std::array<char, 256> ignored{};
  PQcancel(request.get(), ignored.data(), ignored.size());
}

std::string first_line(std::string_view message) {
  return std::string(message.substr(0, message.find('\n')));
}

}  // namespace pgsink::remote
