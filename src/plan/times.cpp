#include "plan/times.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "plan/spelling.h"

namespace pgsink {
namespace {

constexpr std::string_view kDigits = "0123456789";

// Removes the first `count` bytes from `text`, and returns them.
std::string_view take(std::string_view& text, size_t count) {
  const std::string_view taken = text.substr(0, count);
  text.remove_prefix(taken.size());
  return taken;
}

std::optional<double> take_microseconds(std::string_view& text) {
  static constexpr std::array<std::string_view, 9> kUnits = {"ns", "us", "µs",  "μs", "ms",
                                                             "s",  "m",  "min", "h"};
  static constexpr std::array kMicroseconds = {1e-3, 1.0, 1.0, 1.0, 1e3, 1e6, 6e7, 6e7, 3.6e9};
  constexpr std::string_view kNumber = "0123456789.";

  const std::string_view number = take(text, text.find_first_not_of(kNumber));
  const auto unit = find_choice(take(text, text.find_first_of(kNumber)), kUnits);
  const auto count = ascii::parse_number<double>(number);
  if (!unit || !count) return std::nullopt;
  return *count * kMicroseconds.at(*unit);
}

// A month or a day, with the separator before it.
std::string_view take_date_part(std::string_view& text) {
  if (text.find_first_of("-/.") != 0) return {};
  text.remove_prefix(1);
  return take(text, text.find_first_not_of(kDigits));
}

}  // namespace

std::optional<std::chrono::microseconds> parse_duration(std::string_view text) {
  constexpr double kLongest = 9.2e15;  // what fits in 64 bits of nanoseconds
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double total = 0;
  while (!text.empty()) {
    const auto part = take_microseconds(text);
    if (!part) return std::nullopt;
    total += *part;
  }
  if (total <= 0 || total > kLongest) return std::nullopt;
  return std::chrono::microseconds(std::max(1LL, std::llround(total)));
}

std::optional<std::chrono::microseconds> parse_age(std::string_view text) {
  text = trim(text);
  const size_t unit = text.find_first_of("dD");
  if (unit == std::string_view::npos) return parse_duration(text);
  const auto days = ascii::parse_number<double>(text.substr(0, unit));
  if (!days) return std::nullopt;
  return parse_duration(fmt::format("{:f}h{}", *days * 24, text.substr(unit + 1)));
}

std::optional<Instant> parse_date_setting(std::string_view text) {
  text = trim(text);
  std::string_view first = take(text, text.find_first_not_of(kDigits));
  const bool is_compact = first.size() == 8;
  if (!is_compact && first.size() != 4) return std::nullopt;
  const std::string_view year = take(first, 4);
  const std::string_view month = is_compact ? take(first, 2) : take_date_part(text);
  const std::string_view day = is_compact ? first : take_date_part(text);
  return parse_instant(fmt::format("{}-{:0>2}-{:0>2}{}", year, month, day, text));
}

}  // namespace pgsink
