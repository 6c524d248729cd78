#pragma once

#include <string>
#include <vector>

#include "run/status.h"

namespace pgsink {

// The Prometheus text exposition, under the names that the Go pgsink uses.
std::string render_metrics(const std::vector<ServerStatus>& servers, Instant now);

// All that can be said while PostgreSQL does not answer: pgsink_up is 0.
std::string render_unreachable(const std::string& instance);

}  // namespace pgsink
