#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "values/raw_value.h"

// What a number means in a column of times.
namespace pgsink {

// Microseconds since 2000-01-01 00:00 UTC, which is a timestamptz Datum.
using Instant = int64_t;

inline constexpr int64_t kMicrosPerSecond = 1'000'000;
inline constexpr int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;

inline constexpr Instant kUnixEpoch = -10'957 * kMicrosPerDay;
inline constexpr Instant kFirstInstant = -730'119 * kMicrosPerDay;      // of the year 1
inline constexpr Instant kLastInstant = 2'921'940 * kMicrosPerDay - 1;  // of the year 9999

enum class TimeUnit : uint8_t {
  UnixSeconds,
  UnixMillis,
  UnixMicros,
  UnixNanos,
  Julian,
  Apple,
  DotNet,
  WebKit,
  DateDigits,
  ByMagnitude,  // Each number's size tells its own unit.
};

// As the config spells them, in the order of the enum.
inline constexpr std::array<std::string_view, 10> kTimeUnitNames = {
    "unix_s", "unix_ms", "unix_us", "unix_ns",  "julian",
    "apple",  "dotnet",  "webkit",  "yyyymmdd", "magnitude"};

inline std::string_view unit_name(TimeUnit unit) {
  return kTimeUnitNames.at(static_cast<size_t>(unit));
}

std::optional<TimeUnit> time_unit_named(std::string_view name);

struct TimeFormat {
  enum class Basis : uint8_t {
    Default,
    Stated,     // Every number is in the unit.
    Inferred,   // So is every number but a Julian day of our era, or one too large for the unit.
    Doubtful,   // As Inferred, but the values allowed another reading.
    Presumed,   // Only a number that means a recent time in the unit is read yet.
    Undecided,  // Only a number that tells no unit is read yet.
  };

  TimeUnit unit = TimeUnit::ByMagnitude;
  Basis basis = Basis::Default;

  bool is_open() const { return basis >= Basis::Presumed; }
  bool operator==(const TimeFormat&) const = default;
};

// A unit that counts evenly from an epoch.
struct TimeCount {
  Instant epoch;
  int64_t nanoseconds;

  double count_at(Instant instant) const {
    return static_cast<double>(instant - epoch) * 1000 / static_cast<double>(nanoseconds);
  }
};

std::optional<TimeCount> time_count(TimeUnit unit);

// The gaps between these keep digit strings such as 20240301120000 from passing for a time.
struct Magnitude {
  double from;
  double below;
  TimeUnit unit;
};
inline constexpr Magnitude kUnixMagnitudes[] = {{0, 1e11, TimeUnit::UnixSeconds},
                                                {1e11, 1e13, TimeUnit::UnixMillis},
                                                {1e14, 1e16, TimeUnit::UnixMicros},
                                                {1e17, 1e19, TimeUnit::UnixNanos}};

// The Julian days of the years 1 to 9999, and of 1800 to 2199.
constexpr bool is_julian_day(double number) {
  return number >= 1'721'425.5 && number < 5'373'484.5;
}
constexpr bool is_modern_julian_day(double number) {
  return number >= 2'378'496.5 && number < 2'524'593.5;
}

// From September 2001 to 2103, in Unix seconds. Most stored times are, and the units of such times
// cannot be confused.
constexpr bool is_recent(double seconds) { return seconds >= 1e9 && seconds < 4.2e9; }

// An integer or a real, or the one that text spells, since a TEXT column stores numbers so.
std::optional<RawValue> number_in(const RawValue& value);

inline double as_real(const RawValue& number) {
  return number.storage == Storage::Integer ? static_cast<double>(number.integer) : number.real;
}

// False for 0, 1, -1 and the largest integers, which stand for "none" or "never" in any unit, and
// for digits such as 20240301120000.
bool tells_unit(double number);

// Whether the format must be decided before this number can be read.
bool needs_decision(const RawValue& number, TimeFormat format);

// Nothing for a number outside the years 1 to 9999, or one that needs a decision.
std::optional<Instant> instant_of_number(const RawValue& number, TimeFormat format);

}  // namespace pgsink
