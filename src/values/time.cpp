#include "values/time.h"

#include <fmt/core.h>

#include <chrono>

#include "values/ascii.h"
#include "values/time_words.h"

namespace pgsink {
namespace {

namespace chrono = std::chrono;

constexpr chrono::sys_days kEpoch{chrono::year{2000} / 1 / 1};

constexpr Instant midnight(chrono::year_month_day date) {
  return (chrono::sys_days{date} - kEpoch).count() * kMicrosPerDay;
}

static_assert(kUnixEpoch == midnight(chrono::year{1970} / 1 / 1));
static_assert(kFirstInstant == midnight(chrono::year{1} / 1 / 1));
static_assert(kLastInstant == midnight(chrono::year{10000} / 1 / 1) - 1);

// Reads a date, then optionally a clock, an offset, a zone name and Go's monotonic reading.
class TimeReader {
 public:
  explicit TimeReader(std::string_view text) : rest_(ascii::trim(text)) {}

  bool read(WrittenTime& time) {
    time.local = date();
    if (take('t') || (take_spaces() && at_digit())) time.local += clock();
    take_spaces();
    time.offset = zone();
    take_spaces();
    return valid_ && (rest_.empty() || rest_.starts_with("m="));
  }

 private:
  Instant date() {
    const int century = two_digits(99);
    const int year = century * 100 + two_digits(99);
    const char separator = rest_.starts_with('/') ? '/' : '-';
    valid_ &= take(separator);
    const int month = two_digits(12);
    valid_ &= take(separator);
    const auto day = chrono::year{year} / month / two_digits(31);
    valid_ &= year > 0 && day.ok();
    return valid_ ? midnight(day) : 0;
  }

  // 24:00:00 and a leap second run over into what follows, as in PostgreSQL.
  int64_t clock() {
    int64_t seconds = two_digits(24) * int64_t{3600};
    valid_ &= take(':');
    seconds += two_digits(59) * int64_t{60};
    int64_t micros = 0;
    if (take(':')) {
      seconds += two_digits(60);
      if (take('.') || take(',')) micros = fraction();
    }
    valid_ &= seconds < 86'400 || (seconds == 86'400 && micros == 0);
    return seconds * kMicrosPerSecond + micros;
  }

  int64_t fraction() {
    constexpr int64_t kWorth[] = {100'000, 10'000, 1000, 100, 10, 1};
    valid_ &= at_digit();
    int64_t micros = 0;
#pragma GCC unroll 6
    for (const int64_t worth : kWorth) {
      if (!at_digit()) return micros;
      micros += take_digit() * worth;
    }
    while (at_digit()) take_digit();
    return micros;
  }

  // A name alone is taken only if it means UTC: "IST" is three different zones.
  int64_t zone() {
    const bool west = take('-');
    if (!west && !take('+')) {
      if (ascii::is_one_of(next_word(), {"z", "utc", "gmt"})) skip_word();
      return 0;
    }
    int64_t seconds = two_digits(15) * int64_t{3600};
    if (take(':') || at_digit()) seconds += two_digits(59) * int64_t{60};
    if (take(':')) seconds += two_digits(59);
    if (take_spaces() && is_zone_name(next_word())) skip_word();
    return (west ? -seconds : seconds) * kMicrosPerSecond;
  }

  // What Go prints after the offset: "CEST", or "-03" where the zone has no name.
  static bool is_zone_name(std::string_view word) {
    return !word.starts_with("m=") && !ascii::is_one_of(word, {"bc", "am", "pm"});
  }

  int two_digits(int largest) {
    if (rest_.size() < 2) {
      valid_ = false;
      return 0;
    }
    valid_ &= ascii::is_digit(rest_[0]) && ascii::is_digit(rest_[1]);
    const int tens = take_digit();
    const int value = tens * 10 + take_digit();
    valid_ &= value <= largest;
    return value;
  }

  bool at_digit() const { return !rest_.empty() && ascii::is_digit(rest_.front()); }
  std::string_view next_word() const { return rest_.substr(0, rest_.find(' ')); }
  void skip_word() { rest_.remove_prefix(next_word().size()); }

  int take_digit() {
    const int digit = rest_.front() - '0';
    rest_.remove_prefix(1);
    return digit;
  }

  bool take(char c) {
    if (rest_.empty() || (ascii::is_letter(c) ? ascii::lower(rest_[0]) : rest_[0]) != c)
      return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool take_spaces() {
    bool any = false;
    while (take(' ')) any = true;
    return any;
  }

  std::string_view rest_;
  bool valid_ = true;
};

[[gnu::noinline]] std::optional<WrittenTime> read_other(const RawValue& value, TimeFormat format) {
  const auto number = number_in(value);
  if (!number) return read_time_words(ascii::trim(value.bytes));
  const auto instant = instant_of_number(*number, format);
  return instant ? std::optional(WrittenTime{*instant}) : std::nullopt;
}

std::string format_micros(Instant instant, char separator) {
  const auto time = kEpoch + chrono::microseconds{instant};
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date{day};
  const chrono::hh_mm_ss clock{time - day};
  return fmt::format("{:04}-{:02}-{:02}{}{:02}:{:02}:{:02}.{:06}", int{date.year()},
                     unsigned{date.month()}, unsigned{date.day()}, separator, clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
}

}  // namespace

// Inlined whole, the reader's state stays in registers.
[[gnu::flatten]] bool read_time(const RawValue& value, WrittenTime& time, TimeFormat format) {
  if (value.storage == Storage::Null) return false;
  if (!value.is_number() && TimeReader(value.bytes).read(time)) return true;
  const auto other = read_other(value, format);
  time = other.value_or(WrittenTime());
  return other.has_value();
}

std::optional<Instant> parse_instant(std::string_view text) {
  WrittenTime time;
  return TimeReader(text).read(time) ? std::optional(time.instant()) : std::nullopt;
}

Instant current_instant() {
  return chrono::floor<chrono::microseconds>(chrono::system_clock::now() - kEpoch).count();
}

std::string format_rfc3339(Instant instant) {
  std::string text = format_micros(instant, 'T');
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text + 'Z';
}

std::string format_date(Instant instant) {
  return format_micros(instant, ' ').substr(0, sizeof "2000-01-01" - 1);
}

std::string format_milliseconds(Instant instant) {
  const std::string text = format_micros(instant, ' ');
  return text.substr(0, text.size() - 3);
}

}  // namespace pgsink
