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
  SCAN_ILIKE,
  SCAN_NOT_ILIKE,
  SCAN_IS_NULL,
  SCAN_NOT_NULL,
} ScanTest;

static inline bool scan_test_orders(ScanTest test) {
  return test >= SCAN_LESS && test <= SCAN_GREATER_EQUAL;
}

static inline bool scan_test_ignores_case(ScanTest test) {
  return test == SCAN_ILIKE || test == SCAN_NOT_ILIKE;
}

static inline bool scan_test_is_like(ScanTest test) {
  return test == SCAN_LIKE || test == SCAN_NOT_LIKE || scan_test_ignores_case(test);
}

static inline bool scan_test_takes_value(ScanTest test) {
  return test != SCAN_IS_NULL && test != SCAN_NOT_NULL;
}

// Looking in an index for what a column is not would find most of the table, and no index
// knows PostgreSQL's letter case.
static inline bool scan_test_is_selective(ScanTest test) {
  return test != SCAN_NOT_EQUAL && test != SCAN_NOT_LIKE && test != SCAN_NOT_NULL &&
         !scan_test_ignores_case(test);
}

// The way to a field of a jsonb column is a C string for each step, and then an empty one. A step
// starts with one of these, which its key or its index follows.
enum { SCAN_STEP_KEY = 'k', SCAN_STEP_INDEX = 'i' };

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
