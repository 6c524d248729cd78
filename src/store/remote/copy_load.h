#pragma once

#include <memory>

#include "sink/table_rows.h"
#include "store/remote/session.h"

namespace pgsink::remote {

// Streams an instance's first rows with COPY BINARY. Into a table that has never held a row, it
// builds the primary key afterwards. Returns null if the table could reject a row.
std::unique_ptr<FirstLoad> begin_copy_load(const TargetTable& table, Session& session);

}  // namespace pgsink::remote
