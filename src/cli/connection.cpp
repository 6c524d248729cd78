#include "cli/connection.h"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <poll.h>

#include <array>

#include "cli/output.h"
#include "cli/signals.h"
#include "plan/spelling.h"

namespace pgsink::cli {
namespace {

constexpr std::string_view kConnectionFailure = "08006";
constexpr int kTickMilliseconds = 200;

using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

std::string field(const PGresult* result, int code) {
  const char* text = PQresultErrorField(result, code);
  return text == nullptr ? "" : text;
}

Error error_of(const PGresult* result) {
  return {field(result, PG_DIAG_SQLSTATE), field(result, PG_DIAG_MESSAGE_PRIMARY),
          field(result, PG_DIAG_MESSAGE_HINT), field(result, PG_DIAG_MESSAGE_DETAIL)};
}

void receive_notice(void* connection, const PGresult* notice) noexcept {
  const bool is_warning = field(notice, PG_DIAG_SEVERITY_NONLOCALIZED) == "WARNING";
  static_cast<Connection*>(connection)->on_notice(error_of(notice), is_warning);
}

PGconn* connect(const std::string& dsn) {
  // What the connection string says overrides what stands before it.
  const std::array<const char*, 5> keys = {"connect_timeout", "fallback_application_name", "dbname",
                                           "client_encoding", nullptr};
  const std::array values = {std::getenv("PGCONNECT_TIMEOUT") == nullptr ? "10" : "", "pgsink",
                             dsn.c_str(), "UTF8"};
  return PQconnectdbParams(keys.data(), values.data(), 1);
}

void cancel(PGconn* connection) {
  const std::unique_ptr<PGcancel, decltype(&PQfreeCancel)> request(PQgetCancel(connection),
                                                                   PQfreeCancel);
  std::array<char, 256> ignored{};
  PQcancel(request.get(), ignored.data(), ignored.size());
}

// What an unescaped @ or / in a URL's password leads to. libpq's errors would then show it.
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
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(dsn.c_str(), &complaint), PQconninfoFree);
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

Connection::Connection(const std::string& dsn)
    : on_notice([](const Error& notice, bool is_warning) {
        fmt::print("{}{}\n", is_warning ? "warning: " : "", explain(notice));
      }),
      connection_(connect(dsn), PQfinish) {
  if (!is_open()) {
    throw Error(kConnectionFailure, "cannot connect to PostgreSQL: " + failure().message,
                dsn.empty() ? "Set PGHOST, PGUSER and PGDATABASE, or give a config with -c."
                            : "Check target.dsn, and that the server is running.");
  }
  PQsetNoticeReceiver(connection_.get(), receive_notice, this);
  // The first lets the server notice that this process was killed, and stop working for it.
  query(
      "SELECT pg_catalog.set_config(name, wanted, false) FROM pg_catalog.pg_settings JOIN (VALUES"
      " ('client_connection_check_interval', '500ms'), ('client_min_messages', 'notice'),"
      " ('statement_timeout', '0'), ('transaction_timeout', '0'),"
      " ('default_transaction_isolation', 'read committed'))"
      " AS session (name, wanted) USING (name)");
  find_extension();
}

bool Connection::find_extension() {
  return !query(
              "SELECT pg_catalog.set_config('search_path', extnamespace::regnamespace::text, false)"
              " FROM pg_catalog.pg_extension WHERE extname = 'pgsink'")
              .empty();
}

bool Connection::is_open() const { return PQstatus(connection_.get()) == CONNECTION_OK; }

Error Connection::failure() const {
  const std::string_view message = PQerrorMessage(connection_.get());
  return {kConnectionFailure, std::string(message.substr(0, message.find('\n')))};
}

void Connection::send(const std::string& sql, const Parameters& parameters) {
  std::vector<const char*> values;
  for (const auto& parameter : parameters) {
    values.push_back(parameter ? parameter->c_str() : nullptr);
  }
  if (PQsendQueryParams(connection_.get(), sql.c_str(), static_cast<int>(values.size()), nullptr,
                        values.data(), nullptr, nullptr, 0) == 0) {
    throw failure();
  }
}

Rows Connection::receive() {
  const Result result(PQgetResult(connection_.get()), PQclear);
  while (PGresult* further = PQgetResult(connection_.get())) PQclear(further);
  if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR) {
    throw field(result.get(), PG_DIAG_SQLSTATE).empty() ? failure() : error_of(result.get());
  }
  Rows rows;
  for (int row = 0; row < PQntuples(result.get()); ++row) {
    rows.emplace_back();
    for (int column = 0; column < PQnfields(result.get()); ++column) {
      rows.back().emplace_back(PQgetvalue(result.get(), row, column));
    }
  }
  return rows;
}

Rows Connection::query(const std::string& sql, const Parameters& parameters) {
  send(sql, parameters);
  return receive();
}

std::string Connection::value(const std::string& sql, const Parameters& parameters) {
  return query(sql, parameters).at(0).at(0);
}

Rows Connection::work(const std::string& sql, const Parameters& parameters,
                      const std::function<void()>& tick) {
  const DeferredInterrupt deferred;
  send(sql, parameters);
  PGconn* connection = connection_.get();
  while (PQconsumeInput(connection) == 1 && PQisBusy(connection) == 1) {
    // Again each round, since a request that overtakes its statement is lost.
    if (is_interrupted()) cancel(connection);
    pollfd socket{PQsocket(connection), POLLIN, 0};
    if (poll(&socket, 1, kTickMilliseconds) == 0 && tick) tick();
  }
  if (is_interrupted()) throw Interrupted();
  return receive();
}

}  // namespace pgsink::cli
