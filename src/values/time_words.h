#pragma once

#include <optional>
#include <string_view>

#include "values/time.h"

namespace pgsink {

// Reads the unambiguous spellings that are rarer than ISO 8601's extended one, such as those that
// name the month (docs/types.md). Never throws or allocates.
std::optional<WrittenTime> read_time_words(std::string_view text);

}  // namespace pgsink
