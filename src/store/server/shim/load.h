// Writes many rows to a plain table as finished pages. See host.h for the rules.
#pragma once

#include "store/server/shim/host.h"

#ifdef __cplusplus
extern "C" {
#endif

// Adds new pages to a table, with its privileges and indexes. `appended` is false, and nothing was
// done, where the table needs pgsink_host_insert or has room in its old pages.
bool pgsink_host_append(uint32_t relation, const int* column_numbers, const PgsinkRows* rows,
                        bool* appended);

// Fills a seized table, and gives it new storage. `load` is null if the table needs
// pgsink_host_insert after all. With `keys_ascend` the primary key needs no REINDEX, and no key may
// be longer than 600 bytes.
// A load is finished in the subtransaction that began it, and any failure must abort that one.
bool pgsink_host_begin_load(uint32_t relation, bool keys_ascend, void** load);
bool pgsink_host_load(void* load, const int* column_numbers, const PgsinkRows* rows);
bool pgsink_host_finish_load(void* load);

#ifdef __cplusplus
}
#endif
