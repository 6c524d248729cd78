#pragma once

#include <vector>

#include "rows/batch.h"
#include "sink/table.h"

namespace pgsink {

// Gives the batch's values the table's real types and the server's encoding, where conversion
// could not. Refuses each row that has a value which its type rejects, and returns those rows.
std::vector<uint32_t> adapt_batch(const TargetTable& table, Batch& batch);

}  // namespace pgsink
