#include "base/libpq_link.h"

#include <libpq-fe.h>
#include <poll.h>

#include <stdexcept>
#include <utility>

namespace pgsink {

std::string diagnostic(const pg_result* result, int field) {
  const char* text = PQresultErrorField(result, field);
  return text == nullptr ? "" : text;
}

Error error_in(const pg_result* result) {
  const std::string cause = diagnostic(result, PG_DIAG_MESSAGE_PRIMARY);
  return {diagnostic(result, PG_DIAG_SQLSTATE),
          cause.empty() ? PQresultErrorMessage(result) : cause,
          diagnostic(result, PG_DIAG_MESSAGE_HINT), diagnostic(result, PG_DIAG_MESSAGE_DETAIL)};
}

LibpqLink::LibpqLink(LibpqConnection connection, Rules rules)
    : connection_(std::move(connection)), rules_(std::move(rules)) {
  if (PQsetnonblocking(get(), 1) != 0) fail();
}

int LibpqLink::descriptor() const { return PQsocket(get()); }

void LibpqLink::fail() const {
  rules_.on_loss(PQerrorMessage(get()));
  throw std::logic_error("a lost connection was ignored");
}

bool LibpqLink::is_ready(short events, int milliseconds) const {
  pollfd socket{descriptor(), events, 0};
  if (socket.fd < 0) fail();
  return poll(&socket, 1, milliseconds) > 0;
}

bool LibpqLink::has_input() const { return is_ready(POLLIN, 0); }

void LibpqLink::await(short events) {
  constexpr int kMilliseconds = 100;
  rules_.on_wait();
  is_ready(events, kMilliseconds) ? end_silence() : expect_input();
}

void LibpqLink::await_input() { await(POLLIN); }

LibpqLink::Clock::duration LibpqLink::silence() const {
  return silent_since_ ? Clock::now() - *silent_since_ : Clock::duration();
}

void LibpqLink::expect_input() {
  if (!silent_since_) {
    silent_since_ = Clock::now();
    has_asked_ = false;
  }
  const Clock::duration so_far = silence();
  if (rules_.timeout.count() == 0 || so_far < rules_.timeout / 2) return;
  if (has_input() || (!std::exchange(has_asked_, true) && rules_.is_at_work())) {
    end_silence();
  } else if (so_far >= rules_.timeout) {
    rules_.on_timeout();
  }
}

void LibpqLink::consume_input() {
  if (PQconsumeInput(get()) == 0) fail();
}

void LibpqLink::flush() {
  for (int left = 0; (left = PQflush(get())) != 0;) {
    if (left < 0) fail();
    await(POLLIN | POLLOUT);
    consume_input();
  }
}

LibpqResult LibpqLink::next_result() {
  while (PQisBusy(get()) != 0) {
    await_input();
    consume_input();
  }
  end_silence();
  return {PQgetResult(get()), PQclear};
}

}  // namespace pgsink
