// Updates and deletes in a plain table, by primary key. See host.h for the rules.
#pragma once

#include "store/server/shim/host.h"

#ifdef __cplusplus
extern "C" {
#endif

// Makes the stored row with this key equal to the given one, or removes it.
typedef struct PgsinkChange {
  uint32_t row;
  bool removes;
  // For each column, whether the stored value stands. If null, a row that is absent is inserted.
  const bool* kept;
} PgsinkChange;

typedef struct PgsinkChanged {
  uint64_t written;  // not those that were as wanted already
  uint64_t unfound;  // rows with `kept` that were absent
} PgsinkChanged;

// In order, with the table's privileges and constraints. The columns include the whole key.
bool pgsink_host_change(uint32_t relation, const int* column_numbers, const PgsinkRows* rows,
                        const PgsinkChange* changes, size_t count, PgsinkChanged* changed);

#ifdef __cplusplus
}
#endif
