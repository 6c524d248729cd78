#pragma once

#include <memory>

#include "source/source.h"

namespace pgsink::postgres {

// For a server of kind postgres.
std::unique_ptr<SingleSource> make_source(const Server& server);

}  // namespace pgsink::postgres
