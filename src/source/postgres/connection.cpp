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

// libpq reports a refused login only as text, where the verbose form puts the SQLSTATE after the
// severity. The punctuation tells too_many_connections from a port or a name with these digits.
constexpr std::string_view kTooManyConnections = ":  53300: ";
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

std::string clean(std::string_view text) { return repair_text(trim(text)); }

SourceError error_of(const PGresult* result, const std::string& server) {
  const Error raised = error_in(result);
  // A cancel on the source must not pass for a cancel of the caller's own statement.
  const bool is_kept = raised.sqlstate.size() == sqlstate::kConnectionFailure.size() &&
                       raised.sqlstate != sqlstate::kQueryCanceled;
  return {is_kept ? raised.sqlstate : sqlstate::kConnectionFailure,
          fmt::format("the source of server \"{}\" failed: {}", server, clean(raised.message)),
          clean(raised.hint), clean(raised.detail)};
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

bool is_brief(Connection::Use use) {
  return use == Connection::Use::CleanUp || use == Connection::Use::Probe;
}

std::chrono::milliseconds connect_timeout(const Login& login, Connection::Use use) {
  if (use == Connection::Use::CleanUp) return kCleanUpTimeout;
  if (use == Connection::Use::Probe) return login.timeout / 2;
  return login.timeout == 0s ? kConnectTimeout : std::min(login.timeout, kConnectTimeout);
}

}  // namespace

Connection::Connection(const Login& login, Use use)
    : login_(login), use_(use), link_(connect(), link_rules()), message_(nullptr, PQfreemem) {
  if (login.must_use_password && PQconnectionUsedPassword(link_.get()) == 0) {
    throw password_required(login.server, "The source did not ask for one.");
  }
  PQsetNoticeProcessor(
      link_.get(), [](void*, const char*) {}, nullptr);
  query(fmt::format(kSetUp, lock_timeout().count()));
}

LibpqConnection Connection::connect() {
  const std::chrono::milliseconds timeout = connect_timeout(login_, use_);
  if (is_brief(use_)) gives_up_at_ = Clock::now() + timeout;
  Dialed dialed = dial(login_, {.for_replication = use_ == Use::Replication,
                                .interruptible = use_ != Use::CleanUp,
                                .shows_sqlstate = use_ == Use::Probe,
                                .timeout = timeout});
  login_.hosts = {std::move(dialed.host)};
  return std::move(dialed.connection);
}

LibpqLink::Rules Connection::link_rules() {
  const auto on_wait = [this] {
    if (use_ != Use::CleanUp) store().check_interrupts();
    if (gives_up_at_ && link_.silence() > 0s && Clock::now() > *gives_up_at_) link_.fail();
  };
  const auto on_loss = [this](const char* cause) {
    throw SourceError(
        sqlstate::kConnectionFailure,
        fmt::format("lost the connection to the source of server \"{}\"", login_.server),
        "Try again once the source is back.", clean(cause));
  };
  const auto on_timeout = [this] {
    throw SourceError(
        sqlstate::kConnectionFailure,
        fmt::format("the source of server \"{}\" has not answered for {:g} s", login_.server,
                    static_cast<double>(login_.timeout.count()) / 1000),
        "Check the source and the network. The limit is the target's wal_receiver_timeout.");
  };
  return {is_brief(use_) ? 0ms : login_.timeout, on_wait,
          [this] { return may_take_long_ && is_at_work(); }, on_loss, on_timeout};
}

int Connection::version() const { return PQserverVersion(link_.get()); }

int Connection::source_pid() const { return PQbackendPID(link_.get()); }

bool Connection::is_in_transaction() const {
  return PQtransactionStatus(link_.get()) != PQTRANS_IDLE;
}

// Asks through a second connection. If the source's session is waiting for its client while we wait
// for it, a message has been lost.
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

// Returns at the end of the results, or where a copy begins.
std::vector<Record> Connection::results() {
  std::vector<Record> records;
  std::optional<SourceError> error;
  for (;;) {
    LibpqResult result(nullptr, PQclear);
    try {
      result = link_.next_result();
    } catch (const SourceError&) {
      // An error that the source sent before closing explains more than the lost connection.
      if (!error) throw;
    }
    if (result == nullptr) break;
    const ExecStatusType status = PQresultStatus(result.get());
    copying_ = status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH;
    if (copying_) break;
    if (status == PGRES_COPY_IN) link_.fail();  // the sender has ended its half of the stream
    if (status == PGRES_FATAL_ERROR && !error) error = error_of(result.get(), login_.server);
    records = records_of(result.get());
  }
  if (error) throw SourceError(*error);
  return records;
}

void Connection::send(const std::string& sql) {
  if (std::exchange(asking_, false)) answer_ = results().at(0);
  if (PQsendQuery(link_.get(), sql.c_str()) == 0) link_.fail();
  may_take_long_ = true;
  link_.flush();
}

bool Connection::has_results() {
  link_.consume_input();
  if (PQisBusy(link_.get()) == 0) return true;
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

std::vector<Record> Connection::long_query(const std::string& sql) {
  send(sql);
  return results();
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
  int size = PQgetCopyData(link_.get(), &bytes, 1);
  if (size == 0) {
    link_.consume_input();
    size = PQgetCopyData(link_.get(), &bytes, 1);
  }
  message_.reset(bytes);
  if (size != 0) link_.end_silence();
  if (size > 0) return std::string_view(bytes, static_cast<size_t>(size));
  if (size < -1) link_.fail();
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
  if (PQputCopyData(link_.get(), message.data(), static_cast<int>(message.size())) != 1) {
    link_.fail();
  }
  link_.flush();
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
