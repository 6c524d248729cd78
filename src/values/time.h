#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "values/time_format.h"

namespace pgsink {

inline constexpr int64_t kLargestOffset = 16 * kMicrosPerDay / 24;

// A time as it was written.
struct WrittenTime {
  Instant local = 0;   // the date and clock, as if in UTC
  int64_t offset = 0;  // microseconds east of UTC

  Instant instant() const { return local - offset; }
};

// Takes text, and numbers in the given format (docs/types.md). Never throws or allocates.
// Index ranges rest on the spellings taken here: change fdw/stored_range.cpp along with them.
bool read_time(const RawValue& value, WrittenTime& time, TimeFormat format = {});

// ISO 8601's extended spelling and its near relatives only.
std::optional<Instant> parse_instant(std::string_view text);

// What a time column's value converts to; nothing where that is NULL.
inline std::optional<Instant> instant_of(const RawValue& value, TimeFormat format = {}) {
  WrittenTime time;
  if (!read_time(value, time, format)) return std::nullopt;
  return time.instant();
}

Instant current_instant();

// "2026-08-07T03:00:00.25Z", without trailing zeros.
std::string format_rfc3339(Instant instant);

// "2026-08-07" in UTC.
std::string format_date(Instant instant);
// "2026-08-07 03:00:00.250" in UTC, cut to milliseconds.
std::string format_milliseconds(Instant instant);

}  // namespace pgsink
