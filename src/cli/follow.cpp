#include "cli/follow.h"

#include <fmt/core.h>

#include "cli/metrics_server.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "run/pass_log.h"

namespace pgsink::cli {

bool follow(Way& way, const Job& job, const Arguments& arguments) {
  Readiness readiness;
  const auto report = [&](const Error& notice, bool /*is_warning*/) {
    const std::string& kind = notice.sqlstate;
    if (kind == kPassFailed) readiness.failed(notice.message);
    if (kind == kPassChangedRows || kind == kPassChangedNothing) readiness.passed();
    if (arguments.verbose || kind != kPassChangedNothing) log_line(explain(notice));
  };
  std::optional<MetricsServer> metrics;
  expect_interrupt();
  if (!arguments.metrics.empty()) metrics.emplace(arguments.metrics, job, way, readiness);
  log_line(fmt::format("following {}; {}", job.database, way_taken(way)));
  try {
    way.follow(arguments.verbose, report);
    return false;
  } catch (const Interrupted&) {
    log_line("stopped");
    return true;
  }
}

}  // namespace pgsink::cli
