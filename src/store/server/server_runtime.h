#pragma once

#include "run/runtime.h"

namespace pgsink {

// The Runtime of a backend or a background worker.
Runtime& server_runtime();

}  // namespace pgsink
