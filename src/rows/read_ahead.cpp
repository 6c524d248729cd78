#include "rows/read_ahead.h"

#include <deque>

#include "base/channel.h"
#include "base/worker.h"

namespace pgsink {
namespace {

// How far the reader may get ahead, so that deferred work or a sync of the WAL seldom stops it.
constexpr size_t kLongestLeadBytes = size_t{16} << 20;
constexpr size_t kLeadToCompressBytes = size_t{2} << 20;

class Pipeline {
 public:
  explicit Pipeline(const BatchSource& source) : source_(source) {}

  void run(const std::function<void(Batch&)>& consume, DeferredWork* deferred) {
    if (!fill_next()) return consume(batches_.front());
    Worker reader(
        [this] {
          const ClosedOnExit closes(filled_);
          while (make_room() && fill_next()) continue;
        },
        [this] {
          source_.stop();
          consumed_.close();
        });
    while (const std::optional<Batch*> batch = filled_.pop()) {
      consume(**batch);
      consumed_.push(*batch);
      if (deferred != nullptr && !deferred->are_done() && filled_.is_empty()) deferred->do_next();
    }
    reader.finish();
  }

 private:
  bool is_too_far_ahead() const {
    return lead_.size() >= source_.longest_lead ||
           (lead_.size() > 1 && lead_bytes_ >= kLongestLeadBytes);
  }

  // Takes back the consumed batches, and waits for more while too far ahead. False once stopped.
  bool make_room() {
    while (is_too_far_ahead() || !consumed_.is_empty()) {
      const std::optional<Batch*> batch = consumed_.pop();
      if (!batch) return false;
      (*batch)->clear();  // now, since it may hold a huge row
      spare_.push_back(*batch);
      lead_bytes_ -= lead_.front();
      lead_.pop_front();
    }
    return true;
  }

  bool fill_next() {
    if (spare_.empty()) spare_.push_back(&batches_.emplace_back(source_.types));
    Batch& batch = *spare_.back();
    spare_.pop_back();
    batch.compresses = lead_bytes_ >= kLeadToCompressBytes;
    batch.leaves_json = lead_.size() <= 1 && !batch.compresses;
    const bool more = source_.fill(batch);
    lead_bytes_ += lead_.emplace_back(batch.bytes());
    filled_.push(&batch);
    return more;
  }

  const BatchSource& source_;
  Channel<Batch*> filled_;
  Channel<Batch*> consumed_;

  // The reader's own.
  std::deque<Batch> batches_;
  std::vector<Batch*> spare_;
  std::deque<size_t> lead_;  // the size of each batch that has not come back
  size_t lead_bytes_ = 0;
};

}  // namespace

void read_ahead(const BatchSource& source, const std::function<void(Batch&)>& consume,
                DeferredWork* deferred) {
  Pipeline(source).run(consume, deferred);
}

}  // namespace pgsink
