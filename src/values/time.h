#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "values/raw_value.h"

namespace pgsink {

// Microseconds since 2000-01-01 00:00 UTC, which is a timestamptz Datum.
using Instant = int64_t;

inline constexpr int64_t kMicrosPerSecond = 1'000'000;
inline constexpr int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;

// A time as it was written.
struct WrittenTime {
  Instant local = 0;   // the date and clock, as if in UTC
  int64_t offset = 0;  // microseconds east of UTC; less than a day

  Instant instant() const { return local - offset; }
};

// Takes text, and numbers by their magnitude (docs/types.md). Never throws or allocates.
std::optional<WrittenTime> written_time(const RawValue& value);

// Calendar spellings only.
std::optional<Instant> parse_instant(std::string_view text);

// What a time column's value converts to; nothing where that is NULL.
std::optional<Instant> instant_of(const RawValue& value);

Instant current_instant();

// "2026-08-07T03:00:00.25Z", without trailing zeros.
std::string format_rfc3339(Instant instant);

// "2026-08-07 03:00:00.250" in UTC, cut to milliseconds.
std::string format_milliseconds(Instant instant);

}  // namespace pgsink
