#pragma once

#include <cstddef>
#include <vector>

#include "host/rows.h"

namespace pgsink {

// Does on the reader's thread what PostgreSQL would do to a row of about `row_bytes` on insert:
// compresses its largest values, among `columns`, until it fits. It can no longer be compared.
void compress_row(Rows& rows, size_t row, const std::vector<size_t>& columns, size_t row_bytes);

}  // namespace pgsink
