#pragma once

#include <string>

#include "plan/plan.h"
#include "sink/target.h"

namespace pgsink {

// Moves every row of the server's instance, quarantined ones too, to a new instance that no server
// writes, and forgets the positions.
void archive_rows(const Target& target, const Plan& plan, const std::string& archive_instance);

}  // namespace pgsink
