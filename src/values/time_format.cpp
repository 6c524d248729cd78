#include "values/time_format.h"

#include <chrono>
#include <cmath>

#include "values/ascii.h"
#include "values/number.h"

namespace pgsink {
namespace {

using Basis = TimeFormat::Basis;

// In the order of TimeUnit.
constexpr std::array<TimeCount, 8> kCounts{{
    {kUnixEpoch, 1'000'000'000},
    {kUnixEpoch, 1'000'000},
    {kUnixEpoch, 1000},
    {kUnixEpoch, 1},
    {-2'451'544 * kMicrosPerDay - kMicrosPerDay / 2, kMicrosPerDay * 1000},
    {366 * kMicrosPerDay, 1'000'000'000},
    {kFirstInstant, 100},
    {-145'731 * kMicrosPerDay, 1000},
}};

std::optional<Instant> counted(const RawValue& number, TimeUnit unit) {
  const auto [epoch, nanoseconds] = kCounts.at(static_cast<size_t>(unit));
  const long double micros = static_cast<long double>(as_real(number)) * nanoseconds / 1000;
  if (!(std::abs(micros) < 1e18)) return std::nullopt;
  Instant instant = epoch;
  if (unit == TimeUnit::Julian) {
    // To the millisecond, as SQLite reads it: a double holds no more of a Julian day.
    instant += std::llround(micros / 1000) * 1000;
  } else if (number.storage == Storage::Real) {
    // Rounded, because the double nearest to 0.123 s lies just below it.
    instant += std::llround(micros);
  } else if (nanoseconds >= 1000) {
    instant += number.integer * (nanoseconds / 1000);
  } else {
    const int64_t per_micro = 1000 / nanoseconds;
    instant += number.integer / per_micro - (number.integer % per_micro < 0 ? 1 : 0);
  }
  if (instant < kFirstInstant || instant > kLastInstant) return std::nullopt;
  return instant;
}

std::optional<Instant> from_date_digits(double number) {
  namespace chrono = std::chrono;
  if (number < 1'01'01 || number > 9999'12'31 || number != std::trunc(number)) return std::nullopt;
  const auto digits = static_cast<int>(number);
  const auto date = chrono::year{digits / 10'000} / (digits / 100 % 100) / (digits % 100);
  if (!date.ok()) return std::nullopt;
  return kUnixEpoch + chrono::sys_days{date}.time_since_epoch().count() * kMicrosPerDay;
}

std::optional<Instant> by_magnitude(const RawValue& number) {
  const double real = as_real(number);
  if (is_julian_day(real)) return counted(number, TimeUnit::Julian);
  for (const auto& [from, below, unit] : kUnixMagnitudes) {
    if (std::abs(real) >= from && std::abs(real) < below) return counted(number, unit);
  }
  return std::nullopt;
}

std::optional<Instant> in_unit(const RawValue& number, TimeUnit unit) {
  if (unit == TimeUnit::ByMagnitude) return by_magnitude(number);
  return unit == TimeUnit::DateDigits ? from_date_digits(as_real(number)) : counted(number, unit);
}

// 20240301120000 would be milliseconds in the year 2611.
bool spells_date_and_clock(double number) { return number >= 1.9e13 && number < 2.2e13; }

}  // namespace

std::optional<TimeUnit> time_unit_named(std::string_view name) {
  for (size_t i = 0; i < kTimeUnitNames.size(); ++i) {
    if (ascii::is_one_of(ascii::trim(name), {kTimeUnitNames[i]})) return static_cast<TimeUnit>(i);
  }
  return std::nullopt;
}

std::optional<TimeCount> time_count(TimeUnit unit) {
  const auto index = static_cast<size_t>(unit);
  return index < kCounts.size() ? std::optional(kCounts[index]) : std::nullopt;
}

std::optional<RawValue> number_in(const RawValue& value) {
  if (value.is_number()) return value;
  const std::string_view text = ascii::trim(value.bytes);
  const auto decimal = Decimal::parse(text);
  if (!decimal) return std::nullopt;
  if (const auto whole = decimal->to_integer()) return RawValue::of_integer(*whole);
  const auto real = parse_real(text);
  return real ? std::optional(RawValue::of_real(*real)) : std::nullopt;
}

bool tells_unit(double number) {
  return std::abs(number) > 1 && std::abs(number) < 9e18 && !spells_date_and_clock(number);
}

bool needs_decision(const RawValue& number, TimeFormat format) {
  if (!format.is_open() || !tells_unit(as_real(number))) return false;
  const auto instant =
      format.basis == Basis::Presumed ? in_unit(number, format.unit) : std::nullopt;
  return !instant || !is_recent(static_cast<double>(*instant - kUnixEpoch) / kMicrosPerSecond);
}

std::optional<Instant> instant_of_number(const RawValue& number, TimeFormat format) {
  if (needs_decision(number, format)) return std::nullopt;
  const bool has_own_epoch = format.unit >= TimeUnit::Apple && format.unit <= TimeUnit::WebKit;
  if (format.basis <= Basis::Stated || has_own_epoch) return in_unit(number, format.unit);
  const double real = as_real(number);
  if (is_modern_julian_day(real)) return counted(number, TimeUnit::Julian);
  if (format.unit == TimeUnit::UnixMillis && spells_date_and_clock(real)) return std::nullopt;
  const auto instant = in_unit(number, format.unit);
  return instant ? instant : by_magnitude(number);
}

}  // namespace pgsink
