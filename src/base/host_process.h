// What the core needs to know of the process that it runs in. This is C, so that the shim can fill
// it in. A process that installs nothing has no such limits.
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct PgsinkProcess {
  // Whether the main thread is waiting for a lock on the target. Any thread may ask.
  bool (*waits_for_lock)(void);
  // PostgreSQL keeps as many files open as it may, so it must be told to make room for ours.
  // These are for the main thread, and never raise an error.
  bool (*acquire_descriptor)(void);
  void (*release_descriptor)(void);
  // Its target is across a network, which may be too slow to keep the source's locks for.
  bool has_remote_target;
} PgsinkProcess;

extern PgsinkProcess pgsink_process;

#ifdef __cplusplus
}
#endif
