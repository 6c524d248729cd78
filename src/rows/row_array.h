// This is C, so that the shim can read rows where they lie.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Rows of Datums, one after another.
typedef struct PgsinkRows {
  int width;
  const uint32_t* types;
  const uintptr_t* values;
  const bool* nulls;
  size_t count;
  const uint32_t* picks;  // which `count` rows are meant; null for the first ones
} PgsinkRows;
