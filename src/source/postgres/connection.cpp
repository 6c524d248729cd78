#include "source/postgres/connection.h"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <poll.h>
#include <unistd.h>

#include "plan/spelling.h"
#include "source/postgres/wire.h"
#include "values/text.h"

namespace pgsink::postgres {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

constexpr std::string_view kCannotConnect = "08001";
constexpr auto kConnectTimeout = 15s;
constexpr auto kCleanUpTimeout = 5s;

// Whatever the source's own settings, values are spelled so that they read back exactly, no policy
// hides a row, no timeout cuts a load short, and a session whose client has gone ends.
constexpr const char* kSetUp = R"(
SET search_path = '';
SELECT set_config(name, value, false) FROM (VALUES
  ('DateStyle', 'ISO, YMD'), ('IntervalStyle', 'postgres'), ('TimeZone', 'UTC'),
  ('extra_float_digits', '3'), ('bytea_output', 'hex'), ('lc_monetary', 'C'),
  ('quote_all_identifiers', 'off'), ('row_security', 'off'), ('jit', 'off'),
  ('default_transaction_read_only', 'off'), ('default_transaction_isolation', 'read committed'),
  ('statement_timeout', '0'), ('transaction_timeout', '0'), ('lock_timeout', '0'),
  ('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0'),
  ('wal_sender_timeout', '60s'), ('tcp_keepalives_idle', '60'),
  ('client_connection_check_interval', CASE WHEN version() ~ 'linux' THEN '1s' ELSE '0' END)
) wanted(name, value) WHERE current_setting(name, true) IS NOT NULL)";

// libpq fills whatever it is not told from PG* variables, which are the server's and not the
// user's.
class HiddenEnvironment {
 public:
  HiddenEnvironment() : real_(environ) {
    for (char** entry = environ; *entry != nullptr; ++entry) {
      if (!std::string_view(*entry).starts_with("PG")) visible_.push_back(*entry);
    }
    visible_.push_back(nullptr);
    environ = visible_.data();
  }
  ~HiddenEnvironment() { environ = real_; }
  HiddenEnvironment(const HiddenEnvironment&) = delete;
  HiddenEnvironment& operator=(const HiddenEnvironment&) = delete;

 private:
  char** real_;
  std::vector<char*> visible_;
};

PGconn* start_connecting(const Login& login, bool for_replication) {
  std::vector<const char*> names = {"replication"};
  std::vector<const char*> values = {for_replication ? "database" : ""};
  for (const auto& [name, value] : login.keywords) {
    names.push_back(name.c_str());
    values.push_back(value.c_str());
  }
  names.push_back(nullptr);
  values.push_back(nullptr);
  const HiddenEnvironment hidden;
  PGconn* connection = PQconnectStartParams(names.data(), values.data(), 0);
  if (connection == nullptr) throw std::bad_alloc();
  return connection;
}

std::string clean(const char* text) { return repair_text(trim(text != nullptr ? text : "")); }

SourceError cannot_connect(const std::string& server, const std::string& cause) {
  const bool about_tls =
      cause.find("SSL") != std::string::npos || cause.find("certificate") != std::string::npos;
  return {kCannotConnect, fmt::format("cannot connect to the source of server \"{}\"", server),
          about_tls ? "Name the source's authority in the option sslrootcert, and its certified "
                      "name in host. The option encryption 'prefer' does without these checks."
                    : "Check the options host, port and dbname, the user mapping, and the source's "
                      "pg_hba.conf.",
          cause};
}

SourceError error_of(const PGresult* result, const std::string& server) {
  const auto field = [&](int code) { return clean(PQresultErrorField(result, code)); };
  std::string code = field(PG_DIAG_SQLSTATE);
  // A cancel over there is not one of our caller's.
  if (code.size() != sqlstate::kConnectionFailure.size() || code == sqlstate::kQueryCanceled) {
    code = sqlstate::kConnectionFailure;
  }
  const std::string cause = field(PG_DIAG_MESSAGE_PRIMARY);
  return {code,
          fmt::format("the source of server \"{}\" failed: {}", server,
                      cause.empty() ? clean(PQresultErrorMessage(result)) : cause),
          field(PG_DIAG_MESSAGE_HINT), field(PG_DIAG_MESSAGE_DETAIL)};
}

std::vector<Record> records_of(const PGresult* result) {
  std::vector<Record> records(static_cast<size_t>(PQntuples(result)));
  int row = 0;
  for (Record& record : records) {
    for (int field = 0; field < PQnfields(result); ++field) {
      record.fields.emplace_back(PQgetvalue(result, row, field));
    }
    ++row;
  }
  return records;
}

}  // namespace

Connection::Connection(const Login& login, Use use)
    : server_(login.server), connection_(nullptr, PQfinish), message_(nullptr, PQfreemem) {
  if (use == Use::CleanUp) gives_up_at_ = Clock::now() + kCleanUpTimeout;
  connect(login, use);
  if (login.must_use_password && PQconnectionUsedPassword(connection_.get()) == 0) {
    throw password_required(server_, "The source did not ask for one.");
  }
  PQsetNoticeProcessor(
      connection_.get(), [](void*, const char*) {}, nullptr);
  if (PQsetnonblocking(connection_.get(), 1) != 0) fail();
  query(kSetUp);
}

void Connection::connect(const Login& login, Use use) {
  connection_.reset(start_connecting(login, use == Use::Replication));
  const Clock::time_point deadline = Clock::now() + kConnectTimeout;
  for (auto step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK;) {
    if (PQstatus(connection_.get()) == CONNECTION_BAD) {
      throw cannot_connect(server_, clean(PQerrorMessage(connection_.get())));
    }
    if (Clock::now() > deadline) throw cannot_connect(server_, "It did not answer in time.");
    if (await(step == PGRES_POLLING_READING ? POLLIN : POLLOUT)) {
      step = PQconnectPoll(connection_.get());
    }
  }
}

int Connection::version() const { return PQserverVersion(connection_.get()); }

int Connection::source_pid() const { return PQbackendPID(connection_.get()); }

bool Connection::is_in_transaction() const {
  return PQtransactionStatus(connection_.get()) != PQTRANS_IDLE;
}

int Connection::descriptor() const { return PQsocket(connection_.get()); }

void Connection::fail() const {
  throw SourceError(sqlstate::kConnectionFailure,
                    fmt::format("lost the connection to the source of server \"{}\"", server_),
                    "Try again once the source is back.", clean(PQerrorMessage(connection_.get())));
}

bool Connection::await(short events) {
  constexpr int kMilliseconds = 100;
  if (!gives_up_at_) {
    store().check_interrupts();
  } else if (Clock::now() > *gives_up_at_) {
    fail();
  }
  pollfd socket{descriptor(), events, 0};
  if (socket.fd < 0) fail();
  return poll(&socket, 1, kMilliseconds) > 0;
}

void Connection::await_input() { await(POLLIN); }

void Connection::flush() {
  for (int left = 0; (left = PQflush(connection_.get())) != 0;) {
    if (left < 0) fail();
    await(POLLIN | POLLOUT);
    if (PQconsumeInput(connection_.get()) == 0) fail();
  }
}

// Returns at the end of the results, or where a copy begins.
std::vector<Record> Connection::collect_results() {
  std::vector<Record> records;
  std::optional<SourceError> error;
  for (;;) {
    while (PQisBusy(connection_.get()) != 0) {
      await_input();
      if (PQconsumeInput(connection_.get()) != 0) continue;
      if (error) throw SourceError(*error);
      fail();
    }
    const Result result(PQgetResult(connection_.get()), PQclear);
    if (result == nullptr) break;
    const ExecStatusType status = PQresultStatus(result.get());
    copying_ = status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH;
    if (copying_) break;
    if (status == PGRES_COPY_IN) fail();  // the sender has ended its half of the stream
    if (status == PGRES_FATAL_ERROR && !error) error = error_of(result.get(), server_);
    records = records_of(result.get());
  }
  if (error) throw SourceError(*error);
  return records;
}

void Connection::send(const std::string& sql) {
  if (PQsendQuery(connection_.get(), sql.c_str()) == 0) fail();
  flush();
}

std::vector<Record> Connection::query(const std::string& sql) {
  send(sql);
  return collect_results();
}

Record Connection::query_one(const std::string& sql) {
  std::vector<Record> records = query(sql);
  if (records.empty()) throw malformed("no row where one was due");
  return std::move(records.front());
}

void Connection::start_copy(const std::string& sql) {
  send(sql);
  await_copy();
}

void Connection::await_copy() {
  collect_results();
  if (!copying_) throw malformed("a result where data was due");
}

std::optional<std::string_view> Connection::poll_copy() {
  message_.reset();
  char* bytes = nullptr;
  int size = PQgetCopyData(connection_.get(), &bytes, 1);
  if (size == 0) {
    if (PQconsumeInput(connection_.get()) == 0) fail();
    size = PQgetCopyData(connection_.get(), &bytes, 1);
  }
  message_.reset(bytes);
  if (size > 0) return std::string_view(bytes, static_cast<size_t>(size));
  if (size < -1) fail();
  if (size == -1) {
    copying_ = false;
    collect_results();
  }
  return std::nullopt;
}

std::optional<std::string_view> Connection::read_copy() {
  while (copying_) {
    if (const auto message = poll_copy()) return message;
    if (copying_) await_input();
  }
  return std::nullopt;
}

void Connection::write_copy(std::string_view message) {
  if (PQputCopyData(connection_.get(), message.data(), static_cast<int>(message.size())) != 1) {
    fail();
  }
  flush();
}

void pause_briefly() {
  store().check_interrupts();
  poll(nullptr, 0, 5);
}

}  // namespace pgsink::postgres
