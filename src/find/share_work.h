#pragma once

#include <functional>
#include <vector>

#include "sqlite/snapshot.h"

namespace pgsink {

// Reads from the snapshot that it is given, on any thread.
using ReadJob = std::function<void(Snapshot&)>;

// Starts the jobs in order, on this thread and, if the snapshot has a twin, on a second one.
// This thread does `first` before it takes any.
void share_work(const std::vector<ReadJob>& jobs, Snapshot& snapshot,
                const std::function<void()>& first = {});

}  // namespace pgsink
