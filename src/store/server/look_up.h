#pragma once

#include "sink/table_rows.h"

namespace pgsink {

// Does TableRows::look_up, by the cheapest way that the order of the keys allows.
void look_up_rows(const TargetTable& table, const Rows& rows, Picks picks,
                  const TableRows::Found& receiver, bool are_neighbours);

}  // namespace pgsink
