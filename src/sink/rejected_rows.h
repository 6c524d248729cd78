#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sink/applier.h"
#include "sink/quarantine.h"

namespace pgsink {

// A table of a pass, with a way to read rows from its source.
struct RetryTable {
  Applier& applier;
  Quarantine& quarantine;
  // Passes on the rows as batches, odd keys included. `describes_all` asks for every row's
  // row_data.
  std::function<void(std::vector<Locator> rows, bool describes_all,
                     const std::function<void(Batch&)>& consume)>
      read;
  // Deletes, in Round::Again, the stored rows that the source lacks. It is called only where a
  // delete that had no source key was rejected.
  std::function<void()> remove_extra_rows;
};

// Tries the rows that the target has rejected again: those of this pass, since another table's rows
// may have cleared their way, and those in the quarantine. It lives as long as its source, so that
// it can space out a follower's costly retries.
class RejectedRows {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // Comes first in each pass, which must open these tables even if the source has not touched them.
  std::set<std::string> tables_to_retry(const Target& target);
  // Comes once every table has its changes and its indexes. What is still rejected is quarantined.
  void retry(const Target& target, const std::vector<RetryTable>& tables);

  // Whether the last pass began with rows in the quarantine that are worth a try.
  bool were_waiting() const { return !waiting_.empty(); }
  // When a retry that the last pass has put off is due.
  std::optional<Time> next_try() const { return next_try_; }

 private:
  std::set<std::string> waiting_;  // the tables with rows in the quarantine that are worth a try
  std::map<std::string, Time> paused_until_;
  std::set<std::string> paused_;  // for this pass
  std::optional<Time> next_try_;
  bool is_first_pass_ = true;
};

}  // namespace pgsink
