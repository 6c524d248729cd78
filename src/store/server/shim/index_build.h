// Builds a B-tree from keys that the core has sorted. See host.h for the rules.
#pragma once

#include "store/server/shim/host.h"

#ifdef __cplusplus
extern "C" {
#endif

// Where a row lies in its table.
typedef struct PgsinkPlace {
  uint16_t parts[3];
} PgsinkPlace;

// Takes one row's values of the wanted columns, which last until it returns. False is a failure.
typedef bool (*PgsinkKeyReceiver)(void* context, const uintptr_t* values, const bool* nulls,
                                  PgsinkPlace place, bool* goes_on);

// How much memory a sort may take: maintenance_work_mem.
size_t pgsink_host_sort_bytes(void);

// Locks out writers, and passes every row that an index must have, in the table's order. `is_whole`
// is false if the receiver has stopped the scan, if a column no longer has its type in `types`, or
// if only PostgreSQL's own build will do for this table.
bool pgsink_host_scan_keys(uint32_t relation, const int* column_numbers, const uint32_t* types,
                           int width, PgsinkKeyReceiver receiver, void* context, bool* is_whole);

// Sorts `order`, which holds indexes into `texts`, by the column's collation. If they are in order
// already, that takes one comparison for each text.
bool pgsink_host_sort_texts(uint32_t relation, int column_number, const uintptr_t* texts,
                            uint32_t* order, size_t count);

// Starts an empty tree for the index that this CREATE INDEX defines, or if `sql` is null, for the
// primary key. `tree` is null if that has other columns than these. Finish the tree in the same
// subtransaction, and abort that after any failure.
bool pgsink_host_begin_index(uint32_t relation, const char* sql, const int* column_numbers,
                             int width, void** tree);
// The keys must be distinct, in the index's order, and of at most 500 bytes. Key n takes the next
// `counts[n]` of the places, which must ascend within each key.
bool pgsink_host_add_keys(void* tree, const PgsinkRows* keys, const uint32_t* counts,
                          const PgsinkPlace* places);
bool pgsink_host_finish_index(void* tree);

#ifdef __cplusplus
}
#endif
