// Memory that all of pgsink's processes share, and signals between them. The rules of host.h hold.
#pragma once

#include "store/server/shim/host.h"

#ifdef __cplusplus
extern "C" {
#endif

// Attaches this process for the rest of its life. The first one finds the memory zeroed.
// `on_exit` runs when the process ends, while the memory is still there.
bool pgsink_host_attach_shared(size_t size, void (*on_exit)(void), void** memory);

// Nothing may raise an error or wait between these two.
void pgsink_host_lock_shared(void);
void pgsink_host_unlock_shared(void);

// Each running backend or worker has its own number below the limit.
int pgsink_host_process_limit(void);
int pgsink_host_process_number(void);

bool pgsink_host_is_standby(void);

void pgsink_host_wake(int pid);
void pgsink_host_cancel(int pid);

#ifdef __cplusplus
}
#endif
