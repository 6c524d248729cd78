#pragma once

#include <chrono>
#include <optional>

#include "sink/rejected_rows.h"
#include "sink/retry_gate.h"

namespace pgsink {

// One table's retries in one pass.
class TableRetry {
 public:
  using Duration = std::chrono::steady_clock::duration;

  // What to do about the rows that earlier passes have left in the quarantine.
  enum class Earlier {
    None,      // There are none.
    PutOff,    // A later pass will try them.
    Frugal,    // Another pass follows soon, as in a follower.
    Thorough,  // No other pass may follow.
  };

  static bool is_needed(const RetryTable& table, Earlier earlier);
  TableRetry(const Target& target, const RetryTable& table, Earlier earlier);

  const std::string& name() const { return applier_.table().plan().name; }

  // Returns whether it has done anything that calls for another round over all tables. Rows that
  // each wait for the next one all land when they are taken from the right end, so rounds
  // alternate.
  bool try_rows(bool backwards);
  // Quarantines the rows that are still rejected. Returns whether one has landed after all.
  bool record_rest();
  // `is_settled` says that no row has landed anywhere since this table's were last tried.
  void finish(bool is_settled);

  // How long a follower should leave the table's quarantine alone.
  Duration pause() const;

 private:
  struct Counts {
    int64_t blocked = 0;
    int64_t unknown = 0;
    int64_t archived = 0;
  };

  Counts count_entries() const;
  bool needs_gate(const Counts& counts) const;
  const RetryGate& gate();
  bool queue_earlier_rows();
  void queue(Retry retry);
  void read(const LocatorQueue& rows, bool describes_all, bool backwards,
            const std::function<void(Batch&)>& consume) const;
  void apply_queue(Round round, bool backwards);
  void swap_values();

  const Target& target_;
  const RetryTable& table_;
  Applier& applier_;
  const Earlier earlier_;
  Counts counts_;
  std::optional<RetryGate> gate_;
  bool has_queued_all_;
  int failed_swaps_ = 0;
  Duration spent_{};
};

}  // namespace pgsink
