#pragma once

#include <memory>

#include "sink/table_rows.h"

namespace pgsink {

// Does TableRows::begin_load for a direct table.
std::unique_ptr<FirstLoad> begin_server_load(TargetTable& table, bool keys_ascend);

}  // namespace pgsink
