#pragma once

#include <memory>

#include "source/source.h"

namespace pgsink {

// Connects to nothing yet. The server must outlive the result.
std::unique_ptr<Source> source_for(const Server& server);

}  // namespace pgsink
