#pragma once

#include "cli/connection.h"
#include "cli/job.h"

namespace pgsink::cli {

// Prints the DDL that the target needs, and applies it unless `dry_run`. Throws if that is blocked.
void migrate(Connection& connection, const Job& job, bool dry_run);

// Throws while any DDL is pending.
void require_migrated(Connection& connection, const Job& job);

}  // namespace pgsink::cli
