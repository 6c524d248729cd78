#pragma once

#include <optional>
#include <string>

#include "plan/plan.h"
#include "sink/column_type.h"
#include "source/sqlite/definitions.h"

namespace pgsink::cutover {

// The PostgreSQL expression that gives a new row the value that SQLite's default would have arrived
// as. Nothing if there is none.
std::optional<std::string> translate_default(const ColumnDefault& source, const ColumnPlan& column,
                                             const ColumnType& type);

}  // namespace pgsink::cutover
