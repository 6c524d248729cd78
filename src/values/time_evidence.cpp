#include "values/time_evidence.h"

#include <cmath>

namespace pgsink {
namespace {

using Basis = TimeFormat::Basis;

constexpr double kRecentEnd = 4.2e9;
constexpr double kNear1970 = 1e8;  // About three years, in seconds.

// Whether the number means a time in the years 1900 to 2100 in the unit.
bool is_plausible(const RawValue& number, TimeUnit unit) {
  constexpr Instant kCentury = 36'525 * kMicrosPerDay;
  const auto instant = instant_of_number(number, {unit, Basis::Stated});
  return instant && std::abs(*instant) <= kCentury;
}

// The first or last day that languages can hold stands for "always" or "never".
bool is_end_of_calendar(double seconds) {
  constexpr double kThreeDays = 3 * 86'400;
  return std::abs(seconds - 253'402'300'800) < kThreeDays ||
         std::abs(seconds + 62'135'596'800) < kThreeDays;
}

}  // namespace

void TimeEvidence::add(const RawValue& number) {
  constexpr double kLastDotNetDay = 3.155378e18;
  const double real = as_real(number);
  if (!tells_unit(real)) {
    ++silent_;
    return;
  }
  ++telling_;
  julian_ += is_julian_day(real) ? 1 : 0;
  date_digits_ += is_plausible(number, TimeUnit::DateDigits) ? 1 : 0;
  webkit_ += real >= 1e16 && is_plausible(number, TimeUnit::WebKit) ? 1 : 0;
  const bool is_last_tick = real >= kLastDotNetDay && real < kLastDotNetDay + 1e12;
  dotnet_ += is_last_tick || is_plausible(number, TimeUnit::DotNet) ? 1 : 0;
  if (is_modern_julian_day(real)) {
    ++modern_julian_;
  } else {
    add_unix(real);
  }
}

void TimeEvidence::add_unix(double number) {
  size_t unit = 0;
  while (unit + 1 < unix_.size() && std::abs(number) >= kRecentEnd && !is_end_of_calendar(number)) {
    number /= 1000;
    ++unit;
  }
  Counts& counts = unix_.at(unit);
  if (is_recent(number) || is_end_of_calendar(number)) {
    ++counts.recent;
  } else {
    ++(unit > 0 && std::abs(number) < kNear1970 ? counts.near_1970 : counts.older);
  }
}

int64_t TimeEvidence::recent() const {
  int64_t count = modern_julian_;
  for (const Counts& counts : unix_) count += counts.recent;
  return count;
}

// The finest unit that some number clearly has is the column's, since the others can be times near
// 1970 in it. If they are too many for that, the column mixes units.
TimeFormat TimeEvidence::unix_format() const {
  constexpr int64_t kOutlierRatio = 10;
  size_t finest = unix_.size() - 1;
  while (finest > 0 && unix_.at(finest).recent + unix_.at(finest).older == 0) --finest;
  const Counts& own = unix_.at(finest);
  if (finest == 0) {
    const int64_t far_fetched = unix_[1].near_1970;
    if (far_fetched > own.recent && far_fetched >= own.older) {
      return {TimeUnit::UnixMillis, Basis::Doubtful};
    }
    // Without a recent time, they could as well be milliseconds, or count from 2001.
    return {TimeUnit::UnixSeconds, own.recent > 0 ? Basis::Inferred : Basis::Doubtful};
  }
  Counts coarser;
  for (size_t unit = 0; unit < finest; ++unit) {
    coarser.recent += unix_.at(unit).recent;
    coarser.older += unix_.at(unit).older;
  }
  if (coarser.recent > own.near_1970 ||
      coarser.older > kOutlierRatio * (own.recent + own.older + own.near_1970)) {
    return {TimeUnit::ByMagnitude, Basis::Doubtful};
  }
  const auto unit = static_cast<TimeUnit>(finest);
  return {unit, own.recent == 0 && unit > TimeUnit::UnixMillis ? Basis::Doubtful : Basis::Inferred};
}

TimeFormat TimeEvidence::format(std::optional<TimeUnit> likely) const {
  if (telling_ == 0) return {TimeUnit::ByMagnitude, Basis::Undecided};
  if (julian_ == telling_ && (modern_julian_ > 0 || !likely)) {
    return {TimeUnit::Julian, modern_julian_ > 0 ? Basis::Inferred : Basis::Doubtful};
  }
  if (date_digits_ == telling_) return {TimeUnit::DateDigits, Basis::Inferred};
  if (webkit_ * 2 > telling_) return {TimeUnit::WebKit, Basis::Inferred};
  // As Unix nanoseconds, they would all lie in 1989 or 1990.
  if (dotnet_ == telling_) return {TimeUnit::DotNet, Basis::Inferred};
  const TimeFormat found = unix_format();
  const bool is_small = found.unit <= TimeUnit::UnixMillis && found.basis == Basis::Doubtful;
  const bool allows_likely = likely == TimeUnit::Apple
                                 ? found.unit == TimeUnit::UnixSeconds
                                 : likely >= found.unit && likely <= TimeUnit::UnixNanos;
  return is_small && likely && allows_likely ? TimeFormat{*likely, Basis::Inferred} : found;
}

}  // namespace pgsink
