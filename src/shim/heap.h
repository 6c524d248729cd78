// Shared by the ways of writing straight into a table.
#pragma once

#include "shim/shim.h"

#include "utils/rel.h"

// A trigger on another table may have altered this one since the rows were built.
void pgsink_require_types(Relation relation, const int* column_numbers, const PgsinkRows* rows);
void pgsink_require_insert_right(Relation relation, const int* column_numbers, int count);

// Puts the n-th of the rows into the table's own column order.
static inline void pgsink_spread_row(const PgsinkRows* rows, size_t n, const int* column_numbers,
                                     Datum* values, bool* nulls) {
  const size_t start = (rows->picks != NULL ? rows->picks[n] : n) * rows->width;
  for (int i = 0; i < rows->width; ++i) {
    values[column_numbers[i] - 1] = rows->values[start + i];
    nulls[column_numbers[i] - 1] = rows->nulls[start + i];
  }
}
