#pragma once

#include "cli/connection.h"
#include "cli/job.h"

// Brings the extension and the foreign server into being.
namespace pgsink::cli {

// Begins a transaction in which the extension exists. Unless the caller commits, nothing is left.
void begin_with_extension(Connection& connection);

// Likewise, and in which the job's server matches its config.
void begin_with_server(Connection& connection, const Job& job);

}  // namespace pgsink::cli
