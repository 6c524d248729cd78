#include "fdw/stored_range.h"

#include <algorithm>

#include "values/ascii.h"
#include "values/number.h"
#include "values/text.h"
#include "values/time.h"

namespace pgsink::scan {
namespace {

using Form = StoredRange::Form;
using Ranges = std::vector<StoredRange>;

StoredValue integer(int64_t value) { return {RawValue::of_integer(value)}; }
StoredValue real(double value) { return {RawValue::of_real(value)}; }
StoredValue text(std::string_view bytes) { return {{Storage::Text}, std::string(bytes)}; }
StoredValue blob(std::string_view bytes) { return {{Storage::Blob}, std::string(bytes)}; }

StoredRange point(StoredValue value) { return {Form::Point, std::move(value)}; }
StoredRange between(StoredValue low, StoredValue high) {
  return {Form::Between, std::move(low), std::move(high)};
}
StoredRange all_numbers() { return between(real(-HUGE_VAL), real(HUGE_VAL)); }
StoredRange all_blobs() { return {Form::From, blob("")}; }
StoredRange all_text_and_blobs() { return {Form::From, text("")}; }

// SQLite has no NaN: as a bound it goes with Infinity, and as a value it is text.
StoredValue stored_number(int64_t number, Type type) {
  if (type != Type::Float8) return integer(number);
  const int64_t infinity = real_to_number(HUGE_VAL);
  return real(number_to_real(std::clamp(number, -infinity, infinity)));
}

// Text can spell any number or boolean, and a column that is meant for them holds little of it.
Ranges number_ranges(const ColumnFilter& filter) {
  Ranges ranges{all_text_and_blobs()};
  if (const Condition* equal = filter.find(SCAN_EQUAL)) {
    for (const Key& key : equal->keys()) {
      ranges.push_back(point(stored_number(key.number, filter.type)));
    }
  } else {
    const auto [low, high] = filter.bounds();
    ranges.push_back(between(stored_number(low, filter.type), stored_number(high, filter.type)));
  }
  return ranges;
}

void add_numeric_times(Ranges& ranges, Instant first, Instant last, TimeFormat format) {
  constexpr double kEndOfDateDigits = 1e8;
  const auto add = [&](TimeUnit unit, double from, double below) {
    const TimeCount count = time_count(unit).value();
    // A second either way covers all rounding.
    const double low = std::max(from, count.count_at(first - kMicrosPerSecond));
    const double high = std::min(below, count.count_at(last + kMicrosPerSecond));
    // Just below a unit's start lie integers that round up to it as doubles.
    if (low <= high) ranges.push_back(between(real(std::nextafter(low, -HUGE_VAL)), real(high)));
  };
  if (time_count(format.unit)) add(format.unit, -HUGE_VAL, HUGE_VAL);
  if (format.unit == TimeUnit::DateDigits)
    ranges.push_back(between(real(0), real(kEndOfDateDigits)));
  if (format.basis == TimeFormat::Basis::Stated && format.unit != TimeUnit::ByMagnitude) return;
  add(TimeUnit::Julian, 0, HUGE_VAL);
  if (first - kMicrosPerSecond < kUnixEpoch) ranges.push_back(between(real(-HUGE_VAL), real(0)));
  for (const auto& [from, below, unit] : kUnixMagnitudes) {
    if (unit != format.unit) add(unit, from, below);
  }
}

// Where numbers stay text, "2000000000" sorts between the dates of 2000 and those of 2001.
void add_digit_strings(Ranges& ranges) {
  constexpr int kFirstYear = 1970;
  constexpr int kLastYear = 2069;
  const auto year = [](int number, const char* rest) {
    return text(std::to_string(number) + rest);
  };
  ranges.push_back(between(text(""), year(kFirstYear, "-")));
  for (int number = kFirstYear; number < kLastYear; ++number) {
    ranges.push_back(between(year(number, "-~"), year(number + 1, "-")));
  }
  ranges.push_back(between(year(kLastYear, "-~"), text("~")));
}

// A written time mostly starts with its local date, which lies within the largest offset of the
// instant. No bound here looks like a number, or a numeric column would compare it as one.
void add_written_times(Ranges& ranges, Instant first, Instant last) {
  const auto date = [](Instant instant) {
    return format_rfc3339(std::clamp(instant, kFirstInstant, kLastInstant)).substr(0, 10);
  };
  const std::string last_date = date(last + kLargestOffset);
  const std::string last_year = last_date.substr(0, 4);
  ranges.push_back(between(text(date(first - kLargestOffset)), text(last_date + "~")));
  // These have another separator than a hyphen, or none.
  ranges.push_back(between(text(last_year + ".-"), text(last_year + ";")));
  // What starts with a blank, the day of the month or a name lies around the usual years.
  ranges.push_back(between(text(""), text("1900-")));
  ranges.push_back(between(text("1999;"), text("2000-")));
  ranges.push_back({Form::From, text("2099;")});
}

Ranges time_ranges(const ColumnFilter& filter, Affinity affinity) {
  const int64_t unit = filter.type == Type::Date ? kMicrosPerDay : 1;
  const auto instant = [unit](int64_t number) {
    const int64_t margin = 2 * kMicrosPerDay;
    return std::clamp(number, (kFirstInstant - margin) / unit, (kLastInstant + margin) / unit) *
           unit;
  };
  const Instant first = instant(filter.bounds().low);
  const Instant last = instant(filter.bounds().high);
  Ranges ranges;
  add_written_times(ranges, first, last);
  if (affinity != Affinity::Text) add_numeric_times(ranges, first, last, filter.time_format);
  if (affinity != Affinity::Numeric) add_digit_strings(ranges);
  return ranges;
}

// False for text that could have come from other bytes: through a repair or, in UTF-16, from a
// lone surrogate, which SQLite pairs with whatever follows it.
bool is_stored_as_is(std::string_view bytes, bool file_is_utf8) {
  if (file_is_utf8) return bytes.find(kReplacement) == std::string_view::npos;
  const auto starts_pair = [](char c) { return static_cast<uint8_t>(c) >= 0xF0; };
  return is_utf8(bytes) && bytes.find("\xEF\xBF") == std::string_view::npos &&
         std::none_of(bytes.begin(), bytes.end(), starts_pair);
}

void add_number_spelled(Ranges& ranges, std::string_view spelling) {
  const auto number = parse_real(spelling);
  if (!number) return;
  ranges.push_back(point(real(*number)));
  const auto decimal = Decimal::parse(spelling);
  const auto whole = decimal ? decimal->to_integer() : std::nullopt;
  if (whole) ranges.push_back(point(integer(*whole)));
}

std::optional<Ranges> equal_string_ranges(const Condition& equal, Affinity affinity, bool utf8) {
  Ranges ranges;
  bool may_be_hex = false;
  for (const Key& key : equal.keys()) {
    if (!is_stored_as_is(key.bytes, utf8)) return std::nullopt;
    ranges.push_back(point(text(key.bytes)));
    ranges.push_back(point(blob(key.bytes)));
    if (affinity != Affinity::Text) add_number_spelled(ranges, key.bytes);
    may_be_hex |= key.bytes.starts_with("\\x");
  }
  if (may_be_hex) ranges.push_back(all_blobs());
  return ranges;
}

// NOCASE sorts "Z" as "z", after the "[" that follows it.
bool has_plain_successor(char c) { return c != 'Z'; }

std::optional<Ranges> string_ranges(const ColumnFilter& filter, Affinity affinity, bool utf8) {
  if (const Condition* equal = filter.find(SCAN_EQUAL)) {
    return equal_string_ranges(*equal, affinity, utf8);
  }
  const Condition* like = filter.find(SCAN_LIKE);
  if (like == nullptr || !utf8) return std::nullopt;
  const std::string_view prefix = like->pattern()->prefix();
  if (!is_stored_as_is(prefix, utf8)) return std::nullopt;
  // The range ends past the next prefix, with a character that keeps it from being a number.
  std::string next(prefix);
  while (!next.empty() && !has_plain_successor(next.back())) next.pop_back();
  if (next.empty()) return std::nullopt;
  ++next.back();
  Ranges ranges{between(text(prefix), text(next + "~")), all_blobs()};
  if (affinity != Affinity::Text) ranges.push_back(all_numbers());
  return ranges;
}

// Any text may fail to be a time, and any real may fail to be an integer.
std::optional<Ranges> ranges_with_null(const ColumnFilter& filter) {
  const bool only_null = filter.find(SCAN_IS_NULL) != nullptr;
  if (is_string(filter.type)) return only_null ? std::optional(Ranges{{}}) : std::nullopt;
  if (filter.refused_is_null || !(is_integer(filter.type) || filter.type == Type::Float8)) {
    return std::nullopt;
  }
  Ranges ranges = only_null ? Ranges{all_text_and_blobs()} : number_ranges(filter);
  ranges.emplace_back();
  return ranges;
}

}  // namespace

// SQLite's own rule, in which "FLOATING POINT" is an integer.
Affinity affinity_of(std::string_view declared_type) {
  const std::string type = ascii::lowered(declared_type);
  const auto has = [&type](const char* part) { return type.find(part) != std::string::npos; };
  if (has("int")) return Affinity::Numeric;
  if (has("char") || has("clob") || has("text")) return Affinity::Text;
  return type.empty() || has("blob") || type == "any" ? Affinity::Unknown : Affinity::Numeric;
}

std::optional<Ranges> stored_ranges(const ColumnFilter& filter, Affinity affinity,
                                    bool file_is_utf8) {
  if (filter.keeps_null()) return ranges_with_null(filter);
  if (is_string(filter.type)) return string_ranges(filter, affinity, file_is_utf8);
  if (is_time(filter.type)) return time_ranges(filter, affinity);
  const bool is_number =
      is_integer(filter.type) || filter.type == Type::Float8 || filter.type == Type::Bool;
  if (is_number && affinity != Affinity::Text) return number_ranges(filter);
  return std::nullopt;
}

}  // namespace pgsink::scan
