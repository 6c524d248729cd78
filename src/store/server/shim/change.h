// Updates and deletes in a plain table, by primary key. See host.h for the rules.
#pragma once

#include "store/server/shim/host.h"

#ifdef __cplusplus
extern "C" {
#endif

// In order, with the table's privileges and constraints. The columns include the whole key.
bool pgsink_host_change(uint32_t relation, const int* column_numbers, const PgsinkRows* rows,
                        const PgsinkChange* changes, size_t count, PgsinkChanged* changed);

#ifdef __cplusplus
}
#endif
