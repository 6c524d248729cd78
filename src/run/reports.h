#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sink/server.h"

namespace pgsink {

// Creates or replaces the views of reports.sql over the server's target, and returns their names.
// The default schema is <target schema>_reports.
std::vector<std::string> install_reports(const Server& server,
                                         const std::optional<std::string>& schema);

}  // namespace pgsink
