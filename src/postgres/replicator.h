#pragma once

#include <memory>

#include "pass/replicator.h"

namespace pgsink::postgres {

// For a server of kind postgres.
std::unique_ptr<Replicator> make_replicator(const Server& server);

}  // namespace pgsink::postgres
