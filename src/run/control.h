#pragma once

#include "sink/server.h"

namespace pgsink {

// Both take effect when the transaction commits.
void start_following(const Server& server);
void stop_following(const Server& server);

// Starts a follower for each followed server of this database, in transactions of its own.
void resume_followers();

bool is_followed(const Server& server);

// Starts a background follower for a worker that is about to end, and whose slot it may need.
void relaunch_follower(const Server& server);

// Call this before locking the server's state, so as not to wait for a follower that is stuck or in
// a long pass. That pass is rolled back.
void overtake_follower(const Server& server);

}  // namespace pgsink
