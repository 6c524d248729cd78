// Shared by the ways of writing straight into a table.
#pragma once

#include "store/server/shim/shim.h"

#include "nodes/execnodes.h"
#include "utils/rel.h"

// A trigger on another table may have altered this one since the rows were built.
void pgsink_require_types(Relation relation, const int* column_numbers, const PgsinkRows* rows);
void pgsink_require_insert_right(Relation relation, const int* column_numbers, int count);

Relation pgsink_open_key(Relation relation, LOCKMODE lock);
void pgsink_index_row(ResultRelInfo* result, TupleTableSlot* slot, EState* executor);

// Which of the given columns has this number in the table.
int pgsink_given_column(const int* column_numbers, int count, int number);

// Puts the n-th of the rows into the table's own column order.
static inline void pgsink_spread_row(const PgsinkRows* rows, size_t n, const int* column_numbers,
                                     Datum* values, bool* nulls) {
  const size_t start = pgsink_first_cell(rows, n);
  for (int i = 0; i < rows->width; ++i) {
    values[column_numbers[i] - 1] = rows->values[start + i];
    nulls[column_numbers[i] - 1] = rows->nulls[start + i];
  }
}
