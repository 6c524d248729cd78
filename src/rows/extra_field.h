#pragma once

#include <span>
#include <string>

#include "rows/row_builder.h"

namespace pgsink {

// The value of an extra field for a row, before conversion. It may point into `rendered`.
RawValue extra_value(const RowShape& shape, size_t column, std::span<const RawValue> values,
                     std::string& rendered);

}  // namespace pgsink
