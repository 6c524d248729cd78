#pragma once

#include <memory>

#include "sink/table_rows.h"

namespace pgsink {

// Writes a direct table through the shim, and any other with SQL.
std::unique_ptr<TableRows> open_server_rows(TargetTable& table);

}  // namespace pgsink
