#pragma once

#include <algorithm>
#include <exception>
#include <string>
#include <vector>

#include "rows/rows.h"
#include "values/raw_value.h"

namespace pgsink::scan {

// A value that was repaired or refused.
struct ValueProblem {
  size_t row = 0;
  size_t column = 0;
  bool refused = false;
  std::string value;    // as a message shows it
  std::string problem;  // follows the value: "is not an integer"
};

// Converted rows. Errors are stored with them and raised later, so that reading ahead never fails a
// query that would have stopped before it.
struct ScanBatch {
  static constexpr size_t kRows = 2048;
  // Small enough to be still in the processor's cache when the executor gets to it.
  static constexpr size_t kBytes = size_t{256} << 10;

  explicit ScanBatch(size_t width) : rows(std::vector<uint32_t>(width)) {}

  void clear() {
    rows.clear();
    locators.clear();
    problems.clear();
    failure = nullptr;
    pages = 0;
  }

  size_t size() const { return rows.size(); }

  // 1 or more when it is full.
  double fullness() const {
    return std::max(static_cast<double>(rows.size()) / kRows,
                    static_cast<double>(rows.arena.used()) / kBytes);
  }

  Rows rows;
  std::vector<RawValue> locators;      // of each row: its rowid, else its primary key, else nothing
  std::vector<ValueProblem> problems;  // in the order of the rows; a refused value is NULL
  std::exception_ptr failure;          // met after the last row
  uint32_t pages = 0;                  // what reading it took
};

}  // namespace pgsink::scan
