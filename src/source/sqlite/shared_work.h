#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <vector>

#include "base/worker.h"
#include "source/sqlite/snapshot.h"

namespace pgsink {

// Reads from the snapshot that it is given, on any thread.
using ReadJob = std::function<void(Snapshot&)>;

// Jobs that start in order: at once on a second thread if the snapshot has a twin, and on this one
// whenever it would wait for them.
class SharedWork {
 public:
  SharedWork(std::vector<ReadJob> jobs, Snapshot& snapshot);

  // Returns when the first `count` jobs are done.
  void complete(size_t count);
  // Completes them all, and checks that what they read still holds.
  void finish();

 private:
  bool run_next(Snapshot& snapshot);

  std::vector<ReadJob> jobs_;
  std::vector<std::atomic<bool>> done_;
  std::atomic<size_t> next_ = 0;
  Snapshot& snapshot_;
  std::optional<Worker> helper_;
};

}  // namespace pgsink
