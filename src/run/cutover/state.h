#pragma once

#include <vector>

#include "plan/plan.h"
#include "run/cutover/steps.h"
#include "sink/target.h"

namespace pgsink::cutover {

// Keeps every other pass and follower out of the server's state until the transaction ends. A pass
// that merely waited for its turn would hold a lock that stands in the way of dropping it.
void lock_state(const Server& server);

// Drops pgsink's own tables, or only this server's rows in them if the schema has other servers,
// and marks the server as cut over. A dry run only lists the statements.
void remove_state(const Target& target, const Plan& plan, bool dry_run, std::vector<Step>& steps);

}  // namespace pgsink::cutover
