#pragma once

#include "plan/plan.h"
#include "sink/target.h"
#include "source/sqlite/snapshot.h"

namespace pgsink {

// Doctor's checks of a SQLite file.
Findings examine_file(Snapshot& snapshot, const Target& target, const Plan& plan);

}  // namespace pgsink
