#pragma once

#include "store/server/shared_memory.h"

namespace pgsink {

// The SharedStatus of a process of the server, which keeps it in shared memory.
SharedStatus& server_status();

// Returns false if another background follower has the server.
bool show_following(ServerKey key, Following kind);

namespace host {

void show_progress(Oid server, const std::string& table, int64_t done,
                   std::optional<int64_t> estimated);
void clear_progress() noexcept;

}  // namespace host
}  // namespace pgsink
