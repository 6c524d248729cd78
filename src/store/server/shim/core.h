// The shim's way into the core. An entry never throws: it returns false and fills in the error,
// whose text lasts until the next entry fails.
#pragma once

#include "store/server/shim/host.h"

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

// A scalar is one item.
typedef struct PgsinkArgument {
  bool is_null;
  int count;
  const char* const* items;
} PgsinkArgument;

// Row after row, with null for NULL. It lasts until the next call returns.
typedef struct PgsinkResult {
  size_t count;
  size_t width;
  const char* const* cells;
} PgsinkResult;

// Runs one of the SQL functions.
bool pgsink_core_call(const char* function, const PgsinkArgument* arguments, int count,
                      PgsinkResult* result, PgsinkError* error);

#ifdef __cplusplus
}
#endif
