#pragma once

#include "sink/server.h"

namespace pgsink {

// Both take effect when the transaction commits.
void start_following(const Server& server);
void stop_following(const Server& server);

// Starts a follower for each followed server of this database, in transactions of its own.
void resume_followers();

bool is_followed(const Server& server);

// Starts the worker, unless one is running. Throws if it could not.
void launch_follower(const Server& server);

}  // namespace pgsink
