#pragma once

#include <string>
#include <vector>

#include "scan/operations.h"
#include "scan/request.h"
#include "scan/table.h"

namespace pgsink {

// What the planner needs to know. It may be out of date: a scan looks again.
struct Survey {
  RowEstimate size;
  std::vector<ScanLookup> lookups;  // for each column of the request
};

Survey survey(const std::string& path, const ScanRequest& request);

}  // namespace pgsink
