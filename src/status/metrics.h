#pragma once

#include <string>
#include <vector>

#include "status/status.h"

namespace pgsink {

// The Prometheus text exposition, under the names that the Go pgsink uses.
std::string render_metrics(const std::vector<ServerStatus>& servers, Instant now);

}  // namespace pgsink
