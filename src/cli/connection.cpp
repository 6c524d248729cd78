#include "cli/connection.h"

#include <libpq-fe.h>
#include <poll.h>

#include "cli/output.h"
#include "cli/signals.h"
#include "store/remote/dsn.h"

namespace pgsink::cli {
namespace {

constexpr int kTickMilliseconds = 200;

void receive_notice(void* handler, const PGresult* notice) noexcept {
  const bool is_warning = diagnostic(notice, PG_DIAG_SEVERITY_NONLOCALIZED) == "WARNING";
  const NoticeHandler& on_notice = *static_cast<NoticeHandler*>(handler);
  on_notice ? on_notice(error_in(notice), is_warning) : print_notice(error_in(notice), is_warning);
}

// A handler may refer to its caller's locals, so it must not outlive the call.
class ScopedHandler {
 public:
  ScopedHandler(NoticeHandler& slot, const NoticeHandler& handler) : slot_(slot) {
    slot_ = handler;
  }
  ~ScopedHandler() { slot_ = nullptr; }
  ScopedHandler(const ScopedHandler&) = delete;
  ScopedHandler& operator=(const ScopedHandler&) = delete;

 private:
  NoticeHandler& slot_;
};

}  // namespace

Connection::Connection(const std::string& dsn) : connection_(remote::connect(dsn)) {
  PQsetNoticeReceiver(connection_.get(), receive_notice, &on_notice_);
}

void Connection::set_up_session() {
  // With client_connection_check_interval, the server stops its work if this process is killed.
  query(
      "SELECT pg_catalog.set_config(name, wanted, false) FROM pg_catalog.pg_settings JOIN (VALUES"
      " ('client_connection_check_interval', '500ms'), ('client_min_messages', 'notice'),"
      " ('statement_timeout', '0'), ('transaction_timeout', '0'),"
      " ('default_transaction_isolation', 'read committed'))"
      " AS session (name, wanted) USING (name)");
  find_extension();
}

bool Connection::is_pooled() {
  return remote::is_pooled(connection_.get(),
                           std::stoi(value("SELECT pg_catalog.pg_backend_pid()")));
}

bool Connection::find_extension() {
  return !query(
              "SELECT pg_catalog.set_config('search_path', extnamespace::regnamespace::text, false)"
              " FROM pg_catalog.pg_extension WHERE extname = 'pgsink'")
              .empty();
}

bool Connection::is_open() const { return PQstatus(connection_.get()) == CONNECTION_OK; }

Error Connection::failure() const {
  return {sqlstate::kConnectionFailure, remote::first_line(PQerrorMessage(connection_.get()))};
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
  const LibpqResult result(PQgetResult(connection_.get()), PQclear);
  while (PGresult* further = PQgetResult(connection_.get())) PQclear(further);
  if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR) {
    throw diagnostic(result.get(), PG_DIAG_SQLSTATE).empty() ? failure() : error_in(result.get());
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
                      const std::function<void()>& tick, const NoticeHandler& on_notice) {
  const DeferredInterrupt deferred;
  const ScopedHandler scoped(on_notice_, on_notice);
  send(sql, parameters);
  PGconn* connection = connection_.get();
  while (PQconsumeInput(connection) == 1 && PQisBusy(connection) == 1) {
    // The cancel is repeated, since the server ignores one that arrives before the statement.
    if (is_interrupted()) remote::cancel(connection);
    pollfd socket{PQsocket(connection), POLLIN, 0};
    if (poll(&socket, 1, kTickMilliseconds) == 0 && tick) tick();
  }
  if (is_interrupted()) throw Interrupted();
  return receive();
}

}  // namespace pgsink::cli
