#pragma once

#include <vector>

#include "fdw/request.h"
#include "fdw/shim/fdw_core.h"
#include "fdw/table.h"

namespace pgsink::scan {

// What the planner needs to know. It may be out of date: a scan looks again.
struct TableStatistics {
  RowEstimate size;
  std::vector<PgsinkColumnStatistics> columns;  // those of the request
};

TableStatistics table_statistics(const ScanRequest& request);

}  // namespace pgsink::scan
