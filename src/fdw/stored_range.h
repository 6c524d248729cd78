#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fdw/filter.h"
#include "values/raw_value.h"

// An index holds values as SQLite stores and sorts them: NULL, numbers, text, BLOBs. Any column can
// hold any of these, so one converted value has many stored forms, and a row that a search misses
// is lost to the query. This is the one place that knows where they all lie.
namespace pgsink::scan {

// What SQLite does to a value on its way into the column. Unknown stands for none, too.
enum class Affinity : uint8_t { Numeric, Text, Unknown };

Affinity affinity_of(std::string_view declared_type);

// A RawValue that owns its bytes.
struct StoredValue {
  RawValue scalar;
  std::string bytes;

  RawValue raw() const { return {scalar.storage, scalar.integer, scalar.real, bytes}; }
};

// Both ends are included.
struct StoredRange {
  enum class Form : uint8_t { Null, Point, Between, From };

  Form form = Form::Null;
  StoredValue low;
  StoredValue high;
};

// Ranges that hold every stored value that the filter accepts, under BINARY, NOCASE and RTRIM
// alike. They may overlap and hold more. Nothing if such values could lie anywhere.
std::optional<std::vector<StoredRange>> stored_ranges(const ColumnFilter& filter, Affinity affinity,
                                                      bool file_is_utf8);

}  // namespace pgsink::scan
