#pragma once

#include <functional>
#include <vector>

#include "rows/batch.h"
#include "rows/deferred_work.h"

namespace pgsink {

// How many batches may wait. Even a small one holds some memory.
inline constexpr size_t kLongLead = 64;
inline constexpr size_t kShortLead = 4;

struct BatchSource {
  std::vector<uint32_t> types;
  std::function<bool(Batch&)> fill;  // returns whether more may follow
  std::function<void()> stop;        // from the calling thread: makes `fill` return soon
  size_t longest_lead = kLongLead;
};

// Passes every batch to `consume`, in order and on the calling thread, which does `deferred` while
// it waits. From the second batch on, a thread of its own fills them.
void read_ahead(const BatchSource& source, const std::function<void(Batch&)>& consume,
                DeferredWork* deferred);

}  // namespace pgsink
