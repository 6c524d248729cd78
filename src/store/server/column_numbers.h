#pragma once

#include <vector>

#include "sink/table.h"

namespace pgsink {

// The shim names each planned column by its number in the relation.
inline std::vector<int> column_numbers(const TargetTable& table) {
  std::vector<int> numbers(table.plan().columns.size());
  for (size_t column = 0; column < numbers.size(); ++column) {
    numbers[column] = table.column(column).number;
  }
  return numbers;
}

}  // namespace pgsink
