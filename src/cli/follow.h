#pragma once

#include <optional>

#include "cli/commands.h"
#include "cli/connection.h"
#include "cli/job.h"

namespace pgsink::cli {

// Keeps the target current until a signal comes. It replaces a connection that is lost.
void follow(std::optional<Connection>& connection, const Job& job, const Arguments& arguments);

}  // namespace pgsink::cli
