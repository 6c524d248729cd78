#pragma once

#include <span>
#include <string>

#include "plan/plan.h"
#include "values/raw_value.h"

// Source values, unconverted, as the quarantine shows them. What text cannot hold is spelled
// \x…, and with `ascii_only`, for a database that is not in UTF-8, so is anything beyond ASCII.
namespace pgsink {

std::string plain_text(const RawValue& value, bool ascii_only);
std::string json_value(const RawValue& value, bool ascii_only);

struct RowData {
  std::string object;       // JSON: the replicated columns
  std::string hex_columns;  // JSON: the names of those spelled \x…
};

// `values` is in the order of the plan's columns.
RowData row_data(const TablePlan& plan, std::span<const RawValue> values, bool ascii_only);

}  // namespace pgsink
