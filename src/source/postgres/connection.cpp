#include "source/postgres/connection.h"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>

#include "plan/spelling.h"
#include "source/postgres/wire.h"
#include "values/text.h"

namespace pgsink::postgres {
namespace {

using namespace std::chrono_literals;
using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

constexpr std::string_view kTooManyConnections = "53300";
constexpr std::chrono::milliseconds kConnectTimeout = 15s;
constexpr auto kCleanUpTimeout = 5s;

// Whatever the source's own settings, values are spelled so that they read back exactly, no policy
// hides a row, no timeout cuts a load short, and a session whose client has gone ends. Text in
// SQL_ASCII is sent unchecked, or one bad byte would end the stream for good.
constexpr std::string_view kSetUp = R"(
SET search_path = '';
SELECT set_config(name, value, false) FROM (VALUES
  ('DateStyle', 'ISO, YMD'), ('IntervalStyle', 'postgres'), ('TimeZone', 'UTC'),
  ('extra_float_digits', '3'), ('bytea_output', 'hex'), ('lc_monetary', 'C'),
  ('quote_all_identifiers', 'off'), ('row_security', 'off'), ('jit', 'off'),
  ('default_transaction_read_only', 'off'), ('default_transaction_isolation', 'read committed'),
  ('statement_timeout', '0'), ('transaction_timeout', '0'), ('lock_timeout', '{}'),
  ('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0'),
  ('client_encoding', CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END),
  ('wal_sender_timeout', '60s'), ('tcp_keepalives_idle', '60'),
  ('client_connection_check_interval', CASE WHEN version() ~ 'linux' THEN '1s' ELSE '0' END)
) wanted(name, value) WHERE current_setting(name, true) IS NOT NULL)";

std::string clean(const char* text) { return repair_text(trim(text != nullptr ? text : "")); }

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

std::chrono::milliseconds connect_timeout(const Login& login, Connection::Use use) {
  if (use == Connection::Use::CleanUp) return kCleanUpTimeout;
  if (use == Connection::Use::Probe) return login.timeout / 2;
  return login.timeout == 0s ? kConnectTimeout : std::min(login.timeout, kConnectTimeout);
}

}  // namespace

Connection::Connection(const Login& login, Use use)
    : login_(login), use_(use), connection_(nullptr, PQfinish), message_(nullptr, PQfreemem) {
  const std::chrono::milliseconds timeout = connect_timeout(login, use);
  if (use == Use::CleanUp || use == Use::Probe) gives_up_at_ = Clock::now() + timeout;
  Dialed dialed = dial(login, {.for_replication = use == Use::Replication,
                               .interruptible = use != Use::CleanUp,
                               .shows_sqlstate = use == Use::Probe,
                               .timeout = timeout});
  connection_ = std::move(dialed.connection);
  login_.hosts = {std::move(dialed.host)};
  if (login.must_use_password && PQconnectionUsedPassword(connection_.get()) == 0) {
    throw password_required(login.server, "The source did not ask for one.");
  }
  PQsetNoticeProcessor(
      connection_.get(), [](void*, const char*) {}, nullptr);
  if (PQsetnonblocking(connection_.get(), 1) != 0) fail();
  query(fmt::format(kSetUp, lock_timeout().count()));
}

int Connection::version() const { return PQserverVersion(connection_.get()); }

int Connection::source_pid() const { return PQbackendPID(connection_.get()); }

bool Connection::is_in_transaction() const {
  return PQtransactionStatus(connection_.get()) != PQTRANS_IDLE;
}

int Connection::descriptor() const { return PQsocket(connection_.get()); }

void Connection::fail() const {
  throw SourceError(
      sqlstate::kConnectionFailure,
      fmt::format("lost the connection to the source of server \"{}\"", login_.server),
      "Try again once the source is back.", clean(PQerrorMessage(connection_.get())));
}

bool Connection::is_ready(short events, int milliseconds) const {
  pollfd socket{descriptor(), events, 0};
  if (socket.fd < 0) fail();
  return poll(&socket, 1, milliseconds) > 0;
}

void Connection::await(short events) {
  constexpr int kMilliseconds = 100;
  if (use_ != Use::CleanUp) store().check_interrupts();
  if (is_ready(events, kMilliseconds)) {
    silent_since_.reset();
  } else {
    expect_input();
  }
}

void Connection::await_input() { await(POLLIN); }

void Connection::expect_input() {
  const Clock::time_point now = Clock::now();
  if (gives_up_at_ && now > *gives_up_at_) fail();
  if (gives_up_at_ || login_.timeout == 0s) return;
  if (!silent_since_) {
    silent_since_ = now;
    probed_ = false;
  }
  const Clock::duration silence = now - *silent_since_;
  if (silence < login_.timeout / 2) return;
  if (is_ready(POLLIN, 0) || (may_take_long_ && !std::exchange(probed_, true) && is_at_work())) {
    silent_since_.reset();
  } else if (silence >= login_.timeout) {
    throw SourceError(
        sqlstate::kConnectionFailure,
        fmt::format("the source of server \"{}\" has not answered for {:g} s", login_.server,
                    static_cast<double>(login_.timeout.count()) / 1000),
        "Check the source and the network. The limit is the target's wal_receiver_timeout.");
  }
}

// A session that waits for its client has sent what we never got, or has not got what we sent.
bool Connection::is_at_work() const {
  try {
    return !Connection(login_, Use::Probe)
                .query(fmt::format("SELECT FROM pg_stat_activity WHERE pid = {} AND"
                                   " coalesce(wait_event_type NOT IN ('Client', 'Activity'), true)",
                                   source_pid()))
                .empty();
  } catch (const SourceError& error) {
    // A source that is alive but full must not make a long load fail each time.
    return error.detail.find(kTooManyConnections) != std::string::npos;
  }
}

void Connection::flush() {
  for (int left = 0; (left = PQflush(connection_.get())) != 0;) {
    if (left < 0) fail();
    await(POLLIN | POLLOUT);
    if (PQconsumeInput(connection_.get()) == 0) fail();
  }
}

// Returns at the end of the results, or where a copy begins.
std::vector<Record> Connection::results() {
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
    silent_since_.reset();
    if (result == nullptr) break;
    const ExecStatusType status = PQresultStatus(result.get());
    copying_ = status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH;
    if (copying_) break;
    if (status == PGRES_COPY_IN) fail();  // the sender has ended its half of the stream
    if (status == PGRES_FATAL_ERROR && !error) error = error_of(result.get(), login_.server);
    records = records_of(result.get());
  }
  if (error) throw SourceError(*error);
  return records;
}

void Connection::send(const std::string& sql) {
  if (std::exchange(asking_, false)) answer_ = results().at(0);
  if (PQsendQuery(connection_.get(), sql.c_str()) == 0) fail();
  may_take_long_ = true;
  flush();
}

bool Connection::has_results() {
  if (PQconsumeInput(connection_.get()) == 0) fail();
  if (PQisBusy(connection_.get()) == 0) return true;
  expect_input();
  return false;
}

void Connection::ask(const std::string& sql) {
  send(sql);
  may_take_long_ = false;
  asking_ = true;
}

std::optional<Record> Connection::answer() {
  if (asking_ && has_results()) {
    asking_ = false;
    answer_ = results().at(0);
  }
  return std::exchange(answer_, std::nullopt);
}

std::vector<Record> Connection::query(const std::string& sql) {
  send(sql);
  may_take_long_ = false;
  return results();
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
  results();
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
  if (size != 0) silent_since_.reset();
  if (size > 0) return std::string_view(bytes, static_cast<size_t>(size));
  if (size < -1) fail();
  if (size == -1) {
    copying_ = false;
    results();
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

void poll_until(const Connection& source, std::string_view awaited,
                const std::function<bool()>& is_done) {
  const Login& login = source.login();
  const auto deadline = std::chrono::steady_clock::now() + login.timeout;
  while (!is_done()) {
    if (login.timeout != 0s && std::chrono::steady_clock::now() > deadline) {
      throw SourceError(
          sqlstate::kNotInPrerequisiteState,
          fmt::format("the source of server \"{}\" has not {} in time", login.server, awaited),
          "Check the source and its standbys. The limit is the target's wal_receiver_timeout.");
    }
    pause_briefly();
  }
}

void pause_briefly() {
  store().check_interrupts();
  poll(nullptr, 0, 5);
}

}  // namespace pgsink::postgres
