#include "source/postgres/dialer.h"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <netdb.h>
#include <poll.h>
#include <unistd.h>

#include <deque>

#include "base/join.h"
#include "plan/spelling.h"
#include "values/text.h"

namespace pgsink::postgres {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::string_view kCannotConnect = "08001";
constexpr auto kHeadStart = 1s;
constexpr int kPollMilliseconds = 100;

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

// libpq goes on to a further address by itself only in its blocking form, which no cancel can end.
class Dialer {
 public:
  Dialer(const Login& login, const DialOptions& options)
      : login_(login), options_(options), untried_(login.hosts.begin(), login.hosts.end()) {}

  Dialed run() {
    while (!untried_.empty() || !attempts_.empty()) {
      const bool is_next_due =
          attempts_.empty() || Clock::now() >= attempts_.back().began + kHeadStart;
      if (!untried_.empty() && is_next_due) {
        try_next();
      } else if (Attempt* connected = advance()) {
        return std::move(connected->dialed);
      }
      std::erase_if(attempts_, [this](const Attempt& attempt) { return has_failed(attempt); });
    }
    throw failure();
  }

 private:
  struct Attempt {
    Dialed dialed;
    Clock::time_point began = Clock::now();
    PostgresPollingStatusType step = PGRES_POLLING_WRITING;
    bool was_starting_tls = false;  // when it was last polled
  };

  void try_next() {
    const Host host = std::move(untried_.front());
    untried_.pop_front();
    if (host.address.empty() && !host.is_socket()) return resolve(host);
    Options keywords = login_.keywords;
    keywords.insert(keywords.end(),
                    {{"host", host.name},
                     {"hostaddr", host.address},
                     {"port", host.port},
                     {"replication", options_.for_replication ? "database" : ""},
                     {"target_session_attrs", login_.hosts.size() > 1 ? "primary" : "any"}});
    std::vector<const char*> names;
    std::vector<const char*> values;
    for (const auto& [name, value] : keywords) {
      names.push_back(name.c_str());
      values.push_back(value.c_str());
    }
    names.push_back(nullptr);
    values.push_back(nullptr);
    const HiddenEnvironment hidden;
    LibpqConnection connection(PQconnectStartParams(names.data(), values.data(), 0), PQfinish);
    if (connection == nullptr) throw std::bad_alloc();
    if (options_.shows_sqlstate) PQsetErrorVerbosity(connection.get(), PQERRORS_VERBOSE);
    attempts_.push_back({{std::move(connection), host}});
  }

  // Puts the host's addresses next in line.
  void resolve(const Host& host) {
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (const int code = getaddrinfo(host.name.c_str(), nullptr, &hints, &found); code != 0) {
      causes_.push_back(fmt::format("could not translate host name \"{}\" to address: {}",
                                    host.name, gai_strerror(code)));
      return;
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> list(found, freeaddrinfo);
    auto place = untried_.begin();
    for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
      char address[NI_MAXHOST] = "";
      if (getnameinfo(entry->ai_addr, entry->ai_addrlen, address, sizeof address, nullptr, 0,
                      NI_NUMERICHOST) == 0) {
        place = untried_.insert(place, {host.name, host.port, address}) + 1;
      }
    }
  }

  // Takes each attempt one step further. Returns the first that is complete.
  Attempt* advance() {
    if (options_.interruptible) store().check_interrupts();
    std::vector<pollfd> sockets;
    for (const Attempt& attempt : attempts_) {
      const short events = attempt.step == PGRES_POLLING_READING ? POLLIN : POLLOUT;
      sockets.push_back({PQsocket(attempt.dialed.connection.get()), events, 0});
    }
    poll(sockets.data(), sockets.size(), kPollMilliseconds);
    for (size_t i = 0; i < attempts_.size(); ++i) {
      if (sockets[i].revents == 0) continue;
      Attempt& attempt = attempts_[i];
      PGconn* connection = attempt.dialed.connection.get();
      attempt.was_starting_tls = PQstatus(connection) == CONNECTION_SSL_STARTUP;
      attempt.step = PQconnectPoll(connection);
      if (attempt.step == PGRES_POLLING_OK) return &attempt;
    }
    return nullptr;
  }

  bool has_failed(const Attempt& attempt) {
    const auto& [connection, host] = attempt.dialed;
    if (PQstatus(connection.get()) == CONNECTION_BAD) {
      causes_.emplace_back(trim(PQerrorMessage(connection.get())));
      has_tls_failed_ = has_tls_failed_ || attempt.was_starting_tls;
    } else if (Clock::now() > attempt.began + options_.timeout) {
      causes_.push_back(fmt::format("\"{}\" did not answer in time.", host.name));
    } else {
      return false;
    }
    return true;
  }

  SourceError failure() const {
    const std::string cause = repair_text(join(causes_, "\n"));
    const bool about_tls = has_tls_failed_ && login_.requires_encryption;
    return {
        kCannotConnect, fmt::format("cannot connect to the source of server \"{}\"", login_.server),
        about_tls ? "Name the source's authority in the option sslrootcert, and its certified "
                    "name in host. The option encryption 'prefer' does without these checks."
                  : "Check the options host, port and dbname, the user mapping, and the source's "
                    "pg_hba.conf.",
        cause};
  }

  const Login& login_;
  const DialOptions& options_;
  std::deque<Host> untried_;
  std::vector<Attempt> attempts_;
  std::vector<std::string> causes_;
  bool has_tls_failed_ = false;
};

}  // namespace

Dialed dial(const Login& login, const DialOptions& options) { return Dialer(login, options).run(); }

}  // namespace pgsink::postgres
