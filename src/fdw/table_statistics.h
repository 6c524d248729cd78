#pragma once

#include <vector>

#include "fdw/request.h"
#include "fdw/shim/fdw_core.h"
#include "fdw/table.h"

namespace pgsink::scan {

// What the planner needs to know of a table. It is cached and may be stale, so no scan relies on
// it.
struct TableStatistics {
  RowEstimate size;
  std::vector<PgsinkColumnStatistics> columns;  // those of the request
};

TableStatistics table_statistics(const ScanRequest& request);

}  // namespace pgsink::scan
