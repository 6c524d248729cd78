#pragma once

#include <stdbool.h>

// What the planner may ask of a scan. The shim's C and the core's C++ both include it.

typedef enum ScanTest {
  SCAN_EQUAL,      // to one of the values
  SCAN_NOT_EQUAL,  // to any of them
  SCAN_LESS,
  SCAN_LESS_EQUAL,
  SCAN_GREATER,
  SCAN_GREATER_EQUAL,
  SCAN_LIKE,
  SCAN_NOT_LIKE,
  SCAN_IS_NULL,
  SCAN_NOT_NULL,
} ScanTest;

static inline bool scan_test_orders(ScanTest test) {
  return test >= SCAN_LESS && test <= SCAN_GREATER_EQUAL;
}

static inline bool scan_test_is_like(ScanTest test) {
  return test == SCAN_LIKE || test == SCAN_NOT_LIKE;
}

static inline bool scan_test_takes_value(ScanTest test) {
  return test != SCAN_IS_NULL && test != SCAN_NOT_NULL;
}

// Looking in an index for what a column is not would find most of the table.
static inline bool scan_test_is_selective(ScanTest test) {
  return test != SCAN_NOT_EQUAL && test != SCAN_NOT_LIKE && test != SCAN_NOT_NULL;
}

typedef enum ScanOutput {
  SCAN_GROUP,  // a column of the GROUP BY
  SCAN_COUNT_ROWS,
  SCAN_COUNT,
  SCAN_SUM,
  SCAN_AVERAGE,
  SCAN_MIN,
  SCAN_MAX,
} ScanOutput;

// How quickly the rows with a given value of a column can be found; later is better.
typedef enum ScanLookup {
  SCAN_LOOKUP_NONE,
  SCAN_LOOKUP_INDEX,
  SCAN_LOOKUP_UNIQUE,
  SCAN_LOOKUP_ROWID,
} ScanLookup;
