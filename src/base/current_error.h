#pragma once

#include "base/error.h"

namespace pgsink {

// The exception being handled, as an Error.
Error current_error();

}  // namespace pgsink
