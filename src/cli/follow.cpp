#include "cli/follow.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "cli/metrics_server.h"
#include "cli/output.h"
#include "cli/progress_bar.h"
#include "cli/signals.h"

namespace pgsink::cli {
namespace {

using namespace std::chrono_literals;

// The server runs the loop, in this session, so it ends when this process does.
class Follower {
 public:
  Follower(const Job& job, bool verbose) : job_(job), verbose_(verbose) {}

  const Readiness& readiness() const { return readiness_; }

  // Outlasts a restart of the server. Any other end of the loop is for the user to see to.
  [[noreturn]] void run(std::optional<Connection>& connection) {
    for (;;) {
      try {
        if (!connection) connection.emplace(job_.dsn);
        follow(*connection);
      } catch (const Error& error) {
        if (connection && connection->is_open()) throw;
        connection.reset();
        readiness_.failed(error.message);
        log_line(fmt::format("{}{}; trying again in {}s", kFailed, error.message, pause_.count()));
        std::this_thread::sleep_for(pause_);
        pause_ = std::min(2 * pause_, kLongestPause);
      }
    }
  }

 private:
  static constexpr std::string_view kFailed = "pass failed: ";
  static constexpr std::chrono::seconds kLongestPause = 120s;

  void follow(Connection& connection) {
    ProgressBar bar(job_);
    connection.on_notice = [&](const Error& notice, bool is_warning) {
      bar.clear();
      report(notice, is_warning);
    };
    connection.work(fmt::format("CALL pgsink_run({}, verbose => {})", kServerAndTables, verbose_),
                    job_.server_and_tables(), [&] { bar.update(); });
    throw Error(sqlstate::kNotInPrerequisiteState, "the server stopped following",
                "See the view pgsink_status.");
  }

  void report(const Error& notice, bool is_warning) {
    const std::string& text = notice.message;
    const bool is_empty_pass = text.starts_with("no changes");
    if (is_warning && text.starts_with(kFailed)) {
      readiness_.failed(text.substr(kFailed.size()));
    } else if (!is_warning && (is_empty_pass || text.find(" across ") != std::string::npos)) {
      readiness_.passed();
      pause_ = 1s;
    }
    if (verbose_ || !is_empty_pass) log_line(explain(notice));
  }

  const Job& job_;
  const bool verbose_;
  Readiness readiness_;
  std::chrono::seconds pause_ = 1s;
};

}  // namespace

void follow(std::optional<Connection>& connection, const Job& job, const Arguments& arguments) {
  Follower follower(job, arguments.verbose);
  std::optional<MetricsServer> metrics;
  expect_interrupt();
  if (!arguments.metrics.empty()) metrics.emplace(arguments.metrics, job, follower.readiness());
  log_line(fmt::format("following {}", job.database));
  try {
    follower.run(connection);
  } catch (const Interrupted&) {
    log_line("stopped");
  }
}

}  // namespace pgsink::cli
