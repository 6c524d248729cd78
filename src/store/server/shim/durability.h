// Ties what pgsink does on a source to the fate of the transaction here. See host.h for the rules.
#pragma once

#include "store/server/shim/host.h"

#ifdef __cplusplus
extern "C" {
#endif

// Of the top transaction; 0 until it has written.
uint64_t pgsink_host_transaction_id(void);

// Where this process's WAL ends, in this transaction or the last that committed.
uint64_t pgsink_host_wal_written(void);
bool pgsink_host_flush_wal(uint64_t up_to);

// Makes the commit wait for the disk, whatever synchronous_commit says.
void pgsink_host_commit_durably(void);

// Called once, when the fate of the present (sub)transaction is known. It must not call the host.
typedef void (*PgsinkEnding)(void* context, bool aborted);
bool pgsink_host_on_ending(PgsinkEnding ending, void* context);

#ifdef __cplusplus
}
#endif
