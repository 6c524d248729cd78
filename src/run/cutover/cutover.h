#pragma once

#include <vector>

#include "run/cutover/steps.h"
#include "sink/server.h"

namespace pgsink::cutover {

// Makes a last pass, gives the replica the constraints and indexes of its file, and ends its
// replication for good, all in the caller's transaction. A dry run does that and takes it back.
std::vector<Step> run(const Server& server, bool dry_run);

}  // namespace pgsink::cutover
