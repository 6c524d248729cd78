#pragma once

#include "cli/way.h"

namespace pgsink::cli {

// Commits the server's options, and any DDL, so that a long pass keeps neither locked. Throws if
// DDL stays pending.
void prepare(Way& way, const Job& job, bool may_migrate);

}  // namespace pgsink::cli
