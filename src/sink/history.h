#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sink/target.h"
#include "values/time.h"

// <prefix>_sync_history: a server's recent passes.
namespace pgsink {

// One call, one failure, or the sum of a follower's passes in one minute.
struct HistoryEntry {
  Instant started_at = 0;
  int64_t microseconds = 0;
  int64_t passes = 0;
  int64_t rows_changed = 0;
  std::string error;
  std::string instance;  // set by read_history
};

// An error as the history and the status show it.
std::string status_line(const Error& error);

// Adds it for the target's instance, and removes the oldest entry if there are too many. Failures
// are counted apart, so that no number of successes pushes them out. The caller holds the state.
void add_to_history(const Target& target, const HistoryEntry& entry);

// Adds a follower's pass to `minute`, after moving that to the history if the pass began in
// another. The open minute is kept in the state row, which every pass writes anyway.
void add_to_minute(const Target& target, HistoryEntry& minute, const HistoryEntry& pass);

// Of all of the server's instances, in no order.
std::vector<HistoryEntry> read_history(const Target& target);

// When the latest stored failure ended.
std::optional<Instant> read_last_error_at(const Target& target);

}  // namespace pgsink
