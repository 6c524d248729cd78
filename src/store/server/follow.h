#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "sink/store.h"

// For a follower, which runs transactions of its own.
namespace pgsink::host {

// If the body throws, its work is undone before the exception goes on.
void transaction(const Body& body);

// Returns whether the process was signalled.
bool wait(const std::vector<int>& descriptors, std::chrono::steady_clock::time_point until);

void show_activity(bool busy, const std::string& line);

// Returns false if no worker slot is free.
bool start_follower(Oid server, Oid owner, const std::string& name);

void wake_followers_at_commit();

}  // namespace pgsink::host
