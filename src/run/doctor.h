#pragma once

#include "base/finding.h"
#include "sink/server.h"

namespace pgsink {

// Checks the source, the config and the target, and changes nothing. Errors come first.
Findings doctor(const Server& server);

}  // namespace pgsink
