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

inline constexpr Instant kUnixEpoch = -10'957 * kMicrosPerDay;
inline constexpr Instant kFirstInstant = -730'119 * kMicrosPerDay;      // of the year 1
inline constexpr Instant kLastInstant = 2'921'940 * kMicrosPerDay - 1;  // of the year 9999
inline constexpr int64_t kLargestOffset = 16 * kMicrosPerDay / 24;
inline constexpr double kJulianEpoch = 2'451'544.5;

// A Unix time is in the unit that its magnitude falls in. The gaps between them keep digit strings
// such as 20240301120000 from passing for a time.
struct UnixUnit {
  double from;
  double below;
  int64_t nanoseconds;
};
inline constexpr UnixUnit kUnixUnits[] = {
    {0, 1e11, 1'000'000'000}, {1e11, 1e13, 1'000'000}, {1e14, 1e16, 1000}, {1e17, 1e19, 1}};

// A time as it was written.
struct WrittenTime {
  Instant local = 0;   // the date and clock, as if in UTC
  int64_t offset = 0;  // microseconds east of UTC

  Instant instant() const { return local - offset; }
};

// Takes text, and numbers by their magnitude (docs/types.md). Never throws or allocates.
// Index ranges rest on the spellings taken here: change fdw/stored_range.cpp along with them.
bool read_time(const RawValue& value, WrittenTime& time);

// ISO 8601's extended spelling and its near relatives only.
std::optional<Instant> parse_instant(std::string_view text);

// What a time column's value converts to; nothing where that is NULL.
inline std::optional<Instant> instant_of(const RawValue& value) {
  WrittenTime time;
  if (!read_time(value, time)) return std::nullopt;
  return time.instant();
}

Instant current_instant();

// "2026-08-07T03:00:00.25Z", without trailing zeros.
std::string format_rfc3339(Instant instant);

// "2026-08-07 03:00:00.250" in UTC, cut to milliseconds.
std::string format_milliseconds(Instant instant);

}  // namespace pgsink
