#include "find/share_work.h"

#include <atomic>
#include <optional>

#include "base/worker.h"

namespace pgsink {

void share_work(const std::vector<ReadJob>& jobs, Snapshot& snapshot,
                const std::function<void()>& first) {
  std::atomic<size_t> next = 0;
  const auto work = [&](Snapshot& own) {
    for (size_t i = next++; i < jobs.size(); i = next++) jobs[i](own);
    own.require_intact();
  };
  std::optional<Worker> helper;
  if (Snapshot* twin = snapshot.twin(); twin != nullptr && jobs.size() > 1) {
    helper.emplace([&, twin] { work(*twin); }, [twin] { twin->abandon(); });
  }
  if (first) first();
  work(snapshot);
  if (helper) helper->finish();
}

}  // namespace pgsink
