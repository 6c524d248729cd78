#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "values/time.h"

// Durations and dates as a person writes them in a setting.
namespace pgsink {

inline constexpr std::string_view kDurationHint =
    "Write a time above zero, with the units ns, us, ms, s, m or h: 500ms, 10s, 1m30s.";
inline constexpr std::string_view kAgeHint =
    "Write forever, or a time above zero with the units d, h, m (minutes) or s: 90d, 36h.";
inline constexpr std::string_view kDateHint =
    "Write the year first: 2026-01-31, or 2026-01-31T08:00:00+01:00. No offset means UTC.";

// Go's syntax. Nothing for a duration that is not above zero.
std::optional<std::chrono::microseconds> parse_duration(std::string_view text);

// The same, and it may start with days.
std::optional<std::chrono::microseconds> parse_age(std::string_view text);

// Any date that starts with its year, and perhaps a time. Other orders are ambiguous.
std::optional<Instant> parse_date_setting(std::string_view text);

}  // namespace pgsink
