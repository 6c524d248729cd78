#pragma once

#include "fdw/request.h"
#include "fdw/shim/fdw_core.h"
#include "plan/settings.h"

// From the catalog's description of a foreign table to what the core works with.
namespace pgsink::scan {

// Throws for a server of kind postgres.
Settings sqlite_settings(const PgsinkServer& server);

// Reads and returns every listed column.
ScanRequest request_for(const PgsinkForeignTable& table);

}  // namespace pgsink::scan
