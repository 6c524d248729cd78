#include "cli/metrics_server.h"

#include <fmt/core.h>
#include <httplib.h>

#include "cli/output.h"
#include "run/metrics.h"
#include "values/ascii.h"

namespace pgsink::cli {
namespace {

constexpr const char* kPlain = "text/plain; charset=utf-8";
constexpr const char* kExposition = "text/plain; version=0.0.4; charset=utf-8";

struct Address {
  std::string host;
  uint16_t port = 0;
};

Address parse_address(std::string_view text) {
  const size_t colon = text.rfind(':');
  const auto port = ascii::parse_number<uint16_t>(text.substr(colon + 1));
  if (colon == std::string_view::npos || !port) {
    throw Error(sqlstate::kInvalidParameter, fmt::format("--metrics {} is not host:port", text),
                "Write --metrics 127.0.0.1:9847, say.");
  }
  Address address{std::string(text.substr(0, colon)), *port};
  std::erase_if(address.host, [](char c) { return c == '[' || c == ']'; });
  if (address.host.empty()) address.host = "0.0.0.0";
  return address;
}

// The port, which the system chooses if it was given as 0; negative on failure.
int bind(httplib::Server& server, const Address& address) {
  // The default, SO_REUSEPORT, would let two commands share a port and answer in turns.
  server.set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  if (address.port == 0) return server.bind_to_any_port(address.host);
  return server.bind_to_port(address.host, address.port) ? address.port : -1;
}

}  // namespace

void Readiness::passed() {
  const std::lock_guard lock(mutex_);
  has_passed_ = true;
  failure_.reset();
}

void Readiness::failed(const std::string& report) {
  const std::lock_guard lock(mutex_);
  failure_ = report;
}

std::optional<std::string> Readiness::objection() const {
  const std::lock_guard lock(mutex_);
  if (!has_passed_) return "no pass has completed yet";
  if (failure_) return "last " + *failure_;
  return std::nullopt;
}

MetricsServer::MetricsServer(const std::string& address, const Job& job, Way& way,
                             const Readiness& readiness)
    : job_(job), way_(way), readiness_(readiness), server_(std::make_unique<httplib::Server>()) {
  const Address parsed = parse_address(address);
  add_routes();
  // An idle connection would delay the exit.
  server_->set_keep_alive_max_count(1);
  server_->set_keep_alive_timeout(1);
  const int port = bind(*server_, parsed);
  if (port < 0) {
    log_line(fmt::format("cannot serve metrics on {}: {}; going on without", address,
                         std::strerror(errno)));
    return;
  }
  listener_ = std::thread([this] {
    server_->listen_after_bind();
    has_ended_ = true;
  });
  // A stop that came before the start would be lost.
  while (!server_->is_running() && !has_ended_) std::this_thread::yield();
  log_line(fmt::format("serving http://{}:{}/metrics", parsed.host, port));
}

MetricsServer::~MetricsServer() {
  if (!listener_.joinable()) return;
  server_->stop();
  listener_.join();
}

void MetricsServer::add_routes() {
  // This runs before httplib routes by method, so that every method gets the same answer.
  server_->set_pre_routing_handler(
      [this](const httplib::Request& request, httplib::Response& response) {
        if (request.path == "/metrics") {
          response.set_content(metrics(), kExposition);
        } else if (request.path == "/healthz") {
          response.set_content("ok\n", kPlain);
        } else if (request.path == "/readyz") {
          const auto objection = readiness_.objection();
          response.status = objection ? 503 : 200;
          response.set_content(objection.value_or("ok") + '\n', kPlain);
        } else {
          response.status = 404;
        }
        return httplib::Server::HandlerResponse::Handled;
      });
}

std::string MetricsServer::metrics() {
  const std::lock_guard lock(mutex_);
  try {
    return way_.metrics();
  } catch (const std::exception&) {
    return render_unreachable(job_.instance);
  }
}

}  // namespace pgsink::cli
