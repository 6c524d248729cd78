#pragma once

#include <cstddef>
#include <vector>

#include "rows/rows.h"

namespace pgsink {

// Does on the reader's thread what PostgreSQL would do to a row of about `row_bytes` on insert:
// compresses its largest values, among `columns`, until it fits.
void compress_row(Rows& rows, size_t row, const std::vector<size_t>& columns, size_t row_bytes);

// Puts the plain values back, so that the row can be compared.
void uncompress_row(Rows& rows, size_t row, const std::vector<size_t>& columns);

}  // namespace pgsink
