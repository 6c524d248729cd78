// The shim's way into the core. An entry never throws: it returns false and fills in the error,
// whose text lasts until the next entry fails.
#pragma once

#include "shim/host.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct PgsinkOption {
  const char* name;
  const char* value;
} PgsinkOption;

typedef struct PgsinkOptions {
  int count;
  const PgsinkOption* items;
} PgsinkOptions;

// In the order of OptionOwner.
typedef enum PgsinkOptionOwner {
  PGSINK_WRAPPER,
  PGSINK_SERVER,
  PGSINK_USER_MAPPING,
  PGSINK_FOREIGN_TABLE,
  PGSINK_COLUMN
} PgsinkOptionOwner;

void pgsink_core_start(bool (*interrupt_pending)(void));
void pgsink_core_stop_threads(void);

bool pgsink_core_validate(PgsinkOptionOwner owner, const PgsinkOptions* options,
                          bool may_read_files, PgsinkError* error);

#ifdef __cplusplus
}
#endif
