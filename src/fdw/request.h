#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/settings.h"
#include "values/time_format.h"
#include "values/type.h"

namespace pgsink::scan {

struct ScanColumn {
  std::string name;  // of the foreign table's column
  std::string source_name;
  Type type = Type::Text;
  TimeFormat time_format;
};

struct Ordering {
  size_t column = 0;
  bool descending = false;
  bool nulls_first = false;
};

// The query keeps only the first `rows` rows of an order that starts with `by`. A scan may leave
// out rows that cannot be among them, and returns the others in any order.
struct TopRows {
  Ordering by;
  size_t rows = 0;
};

// What a foreign scan reads. Its filters come later, as their values change with each rescan.
struct ScanRequest {
  std::string name;  // of the foreign table
  std::string source_name;
  Settings server;
  std::vector<ScanColumn> columns;
  size_t returned = 0;  // the columns past these are only tested
  bool refused_is_null = false;

  std::optional<Ordering> order;  // binding; by an integer column that was the rowid when planned
  std::optional<TopRows> top;
  size_t rows_wanted = 0;  // a guess at where the query stops; 0 if it reads all
};

}  // namespace pgsink::scan
