#pragma once

#include "base/finding.h"
#include "plan/settings.h"

namespace pgsink::scan {

// A warning for each foreign table of the server that reads a table or column which is gone, or
// lacks a column that an import would give it now. The hint is the DDL that mends it in place.
Findings foreign_table_drift(const Settings& settings);

}  // namespace pgsink::scan
