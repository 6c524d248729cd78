#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"
#include "sink/migration.h"
#include "sink/target.h"

namespace pgsink {

// Moves every row of the server's instance, quarantined ones too, to a new instance that no server
// writes, and forgets the positions.
void archive_rows(const Target& target, const Plan& plan, const std::string& archive_instance);

// Follows the load of the new source. A row that it continues is now in an archive and in the
// server's instance, and would count twice, so it leaves the archive again.
void take_back_continued_rows(const Target& target, const TablePlans& tables);

// The server's instance, or those of its files, and those that it has archived rows as, the newest
// first.
std::vector<std::string> own_instances(const Target& target);

}  // namespace pgsink
