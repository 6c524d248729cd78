#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "cli/way.h"

namespace pgsink::cli {

struct TableCounts {
  int64_t written = 0;  // by all passes so far
  int64_t refused = 0;  // and now in the quarantine
};

using Counts = std::map<std::string, TableCounts>;

// Of the job's tables, as the target has them.
Counts read_counts(Way& way, const Job& job);

}  // namespace pgsink::cli
