#pragma once

#include <functional>

#include "base/finding.h"
#include "sink/server.h"

namespace pgsink {

using DoctorCheck = std::function<void(const Server&, Findings&)>;

// Checks the source, the config and the target, and changes nothing. Errors come first.
// The caller's own check runs too, if the source can be read.
Findings doctor(const Server& server, const DoctorCheck& own_check);

}  // namespace pgsink
