#pragma once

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
