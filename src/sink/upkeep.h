#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "sink/migration.h"

namespace pgsink {

// What a pass does to its tables besides copying rows: it analyzes those that it has loaded, gives
// new ones their indexes, and removes expired rows. It lives as long as the pass's source, so that
// a follower's small passes can skip all of that.
class Upkeep {
 public:
  struct Pass {
    TablePlans tables;
    std::map<std::string, int64_t> inserted;  // for each table that it has looked at
    bool is_full = false;                     // as a follower makes one every `interval`
    bool is_loading = false;                  // another piece of a load follows
    // A follower leaves expired rows for its next pass after so long.
    std::optional<std::chrono::milliseconds> time_limit;
  };

  // Returns the number of expired rows that it removed from each table.
  std::map<std::string, int64_t> run(const Target& target, const Pass& pass);

  // Whether expired rows were left for lack of time.
  bool has_backlog() const { return has_backlog_; }

  // A cutover turns this off, since it replaces such indexes with the application's own.
  bool builds_indexes = true;

 private:
  bool is_due(const Pass& pass);
  std::map<std::string, int64_t> expire(const Target& target, const Pass& pass);
  void warn_once(const Error& problem);

  std::set<std::string> tables_seen_;
  std::set<std::string> warnings_given_;
  bool was_loading_ = false;
  bool has_backlog_ = false;
};

}  // namespace pgsink
