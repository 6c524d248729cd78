#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "cli/way.h"

namespace httplib {
class Server;
}

namespace pgsink::cli {

// How the passes of this process have gone. Safe on any thread.
class Readiness {
 public:
  void passed();
  void failed(const std::string& report);  // as failed_pass() words it

  // The reason that /readyz gives with status 503. Nothing if the command is ready.
  std::optional<std::string> objection() const;

 private:
  mutable std::mutex mutex_;
  bool has_passed_ = false;
  std::optional<std::string> failure_;
};

// Serves /metrics, /healthz and /readyz from its own threads. An address that cannot be bound is
// reported, and replication goes on without it; one that is no host:port is an error.
class MetricsServer {
 public:
  MetricsServer(const std::string& address, const Job& job, Way& way, const Readiness& readiness);
  ~MetricsServer();
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;

 private:
  std::string metrics();
  void add_routes();

  const Job& job_;
  Way& way_;
  const Readiness& readiness_;
  std::mutex mutex_;
  std::unique_ptr<httplib::Server> server_;
  std::atomic<bool> has_ended_ = false;
  std::thread listener_;
};

}  // namespace pgsink::cli
