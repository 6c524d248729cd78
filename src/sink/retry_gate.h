#pragma once

#include <optional>

#include "sink/obstacles.h"
#include "sink/target.h"
#include "sink/write_counts.h"

namespace pgsink {

// Tells whether anything has changed that could let a table's rejected rows in, by a mark that is
// stored whenever they have all been tried. Create it before trying any.
class RetryGate {
 public:
  // `watches_own_rows` is as for WriteCounts.
  RetryGate(const Target& target, const TargetTable& table, const Obstacles& obstacles,
            bool watches_own_rows);

  // `has_unknown` says that some row's obstacle is unknown, so that any write may remove it.
  bool is_open(bool has_unknown) const;
  // Whether it might be open if every session had reported its writes.
  bool is_in_doubt() const { return may_have_unreported_writes(tried_at_); }

  // Every row has been tried.
  void close(bool has_unknown) const;
  // The next pass is to try them all.
  static void leave_open(const Target& target, const TargetTable& table);

 private:
  int64_t mark(bool has_unknown) const;

  const Target& target_;
  const TargetTable& table_;
  const bool watches_own_rows_;
  const uint64_t definition_;
  const Instant began_ = current_instant();
  // From before the tries, so that a write by another session during them opens the gate again.
  const WriteCounts reported_;
  std::optional<int64_t> stored_mark_;
  Instant tried_at_ = 0;
};

}  // namespace pgsink
