#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "values/raw_value.h"

namespace pgsink {

// Microseconds since 2000-01-01 00:00 UTC, which is a timestamptz Datum.
using Instant = int64_t;

std::optional<Instant> parse_instant(std::string_view text);

// What a time column's value converts to; nothing where that is NULL.
std::optional<Instant> instant_of(const RawValue& value);

Instant current_instant();

// "2026-08-07T03:00:00.25Z", without trailing zeros.
std::string format_rfc3339(Instant instant);

// "2026-08-07 03:00:00.250" in UTC, cut to milliseconds.
std::string format_milliseconds(Instant instant);

}  // namespace pgsink
