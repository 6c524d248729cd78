#pragma once

#include "cli/commands.h"
#include "cli/way.h"

namespace pgsink::cli {

// Keeps the target current until a signal comes. Returns false if the way must be chosen again.
bool follow(Way& way, const Job& job, const Arguments& arguments);

}  // namespace pgsink::cli
