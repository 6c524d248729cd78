// Lays rows out on heap and TOAST pages, as an INSERT would.
#pragma once

#include "store/server/shim/pages.h"
#include "store/server/shim/tree.h"

typedef struct RowPages {
  PageFile heap;
  PageFile toast;  // its relation is null if no value can be large
  Relation toast_index;
  Oid highest_value_id;  // that the TOAST table held before
  TransactionId transaction;
  CommandId command;
} RowPages;

void pgsink_open_rows(RowPages* pages, Relation relation, PageMode mode);
// Fills in `places`, and returns the entries for the TOAST index. Allocates in the current context.
Entries pgsink_place_rows(RowPages* pages, const int* column_numbers, const PgsinkRows* rows,
                          ItemPointer places);
// Writes the last pages.
void pgsink_flush_rows(RowPages* pages);
// Leaves the table itself open.
void pgsink_close_rows(RowPages* pages);
