#include "values/time_words.h"

#include <array>
#include <chrono>
#include <span>
#include <utility>

#include "values/ascii.h"

namespace pgsink {
namespace {

namespace chrono = std::chrono;

constexpr std::array<std::string_view, 12> kMonths = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays = {"sunday",   "monday", "tuesday", "wednesday",
                                                       "thursday", "friday", "saturday"};

struct Zone {
  std::string_view name;
  int hours;
  bool only_in_mail = false;  // RFC 2822 defines it, but elsewhere it has several meanings.
};

constexpr Zone kZones[] = {
    {"z", 0},     {"ut", 0},    {"utc", 0},        {"gmt", 0},        {"wet", 0},
    {"west", 1},  {"cet", 1},   {"cest", 2},       {"eet", 2},        {"eest", 3},
    {"hkt", 8},   {"sgt", 8},   {"jst", 9},        {"kst", 9},        {"aest", 10},
    {"aedt", 11}, {"nzst", 12}, {"nzdt", 13},      {"est", -5},       {"edt", -4},
    {"mst", -7},  {"mdt", -6},  {"pdt", -7},       {"akst", -9},      {"akdt", -8},
    {"hst", -10}, {"sast", 2},  {"cst", -6, true}, {"cdt", -5, true}, {"pst", -8, true}};

// From 0, by the whole name or its first three letters.
std::optional<int> place_among(std::string_view word, std::span<const std::string_view> names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (ascii::is_one_of(word, {names[i], names[i].substr(0, 3)})) return static_cast<int>(i);
  }
  return std::nullopt;
}

// Takes the parts in any order, since each can be told by its form. None may come twice.
class WordReader {
 public:
  explicit WordReader(std::string_view text) : rest_(text) {}

  std::optional<WrittenTime> read() {
    if (starts_with_digits(4)) read_year_first();
    while (valid_ && skip_blanks()) read_part();
    if (!offset_ && zone_) offset_ = zone_offset();
    if (!valid_ || !year_ || !month_ || !day_) return std::nullopt;
    const auto date = chrono::year{*year_} / *month_ / *day_;
    if (*year_ == 0 || !date.ok()) return std::nullopt;
    const chrono::sys_days day{date};
    if (weekday_ && chrono::weekday{day} != chrono::weekday(*weekday_)) return std::nullopt;
    return WrittenTime{
        kUnixEpoch + day.time_since_epoch().count() * kMicrosPerDay + clock_.value_or(0),
        offset_.value_or(0) * kMicrosPerSecond};
  }

 private:
  // 2024-03-01, 2024.03.01, EXIF's 2024:03:01, or 20240301T120000.
  void read_year_first() {
    year_ = digits(4, 4);
    if (starts_with_digits(4)) {
      month_ = digits(2, 2);
      day_ = digits(2, 2);
      valid_ &= take("T");
      return read_clock("");
    }
    const std::string_view separator = rest_.substr(0, 1);
    valid_ &= ascii::is_one_of(separator, {"-", "/", ".", ":"}) && take(separator);
    // Index ranges rest on a month of two digits after a hyphen.
    const size_t fewest = separator == "-" ? 2 : 1;
    month_ = digits(fewest, 2);
    valid_ &= take(separator);
    day_ = digits(fewest, 2);
    if (take("T")) read_clock(":");
  }

  void read_part() {
    const char next = rest_.front();
    if (ascii::is_letter(next)) return read_word();
    if (ascii::is_digit(next)) return read_number();
    if (clock_ && (next == '+' || next == '-')) return read_offset();
    if (next == '(' || next == '[') {
      // JavaScript's "(Central European Time)" or Java's "[Europe/Paris]" adds nothing to an
      // offset.
      valid_ &= (offset_ || zone_) && rest_.back() == (next == '(' ? ')' : ']');
      rest_ = {};
    } else {
      valid_ &= !clock_ && (day_ || month_) && (take("-") || take("/") || take(".") || take(":"));
    }
  }

  void read_word() {
    const auto* end = std::ranges::find_if_not(rest_, ascii::is_letter);
    const std::string_view word(rest_.begin(), end);
    rest_.remove_prefix(word.size());
    if (const auto month = place_among(word, kMonths)) {
      day_came_first_ = day_.has_value();
      set(month_, *month + 1);
    } else if (const auto weekday = place_among(word, kWeekdays)) {
      set(weekday_, *weekday);
    } else if (ascii::is_one_of(word, {"am", "pm"})) {
      read_half_day(ascii::is_one_of(word, {"pm"}));
    } else if (!ascii::is_one_of(word, {"at"})) {
      valid_ &= clock_ && word.size() <= 5 && !ascii::is_one_of(word, {"bc", "bce"});
      set(zone_, word);
    }
  }

  void read_half_day(bool afternoon) {
    constexpr int64_t kHalfDay = kMicrosPerDay / 2;
    const int64_t hour = clock_.value_or(0) / (kMicrosPerDay / 24);
    valid_ &= hour >= 1 && hour <= 12 && !std::exchange(has_half_day_, true);
    clock_ = clock_.value_or(0) % kHalfDay + (afternoon ? kHalfDay : 0);
  }

  void read_number() {
    if (starts_with_digits(3)) return set(year_, digits(4, 4));
    if (rest_.find(':') <= 2) return read_clock(":");
    set(day_, digits(1, 2));
  }

  void read_clock(std::string_view separator) {
    const int hour = digits(separator.empty() ? 2 : 1, 2);
    valid_ &= take(separator);
    const int minute = digits(2, 2);
    const bool has_seconds = separator.empty() ? starts_with_digits(2) : take(separator);
    const int second = has_seconds ? digits(2, 2) : 0;
    int64_t micros = 0;
    if (has_seconds && take(".")) {
      valid_ &= starts_with_digits(1);
      for (int64_t worth = 100'000; starts_with_digits(1); worth /= 10)
        micros += digits(1, 1) * worth;
    }
    valid_ &= hour < 24 && minute < 60 && second <= 60;
    set(clock_, (hour * 3600 + minute * 60 + second) * kMicrosPerSecond + micros);
  }

  void read_offset() {
    const bool west = rest_.starts_with('-');
    rest_.remove_prefix(1);
    const int hours = digits(1, 2);
    const int minutes = take(":") || starts_with_digits(1) ? digits(2, 2) : 0;
    const int seconds = take(":") ? digits(2, 2) : 0;
    valid_ &= hours <= 15 && minutes < 60 && seconds < 60;
    set(offset_, (west ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds));
  }

  int zone_offset() {
    for (const Zone& zone : kZones) {
      const bool applies = day_came_first_ || !zone.only_in_mail;
      if (applies && ascii::is_one_of(zone_.value_or(""), {zone.name})) return zone.hours * 3600;
    }
    valid_ = false;
    return 0;
  }

  template <typename Part>
  void set(std::optional<Part>& part, Part value) {
    valid_ &= !part;
    part = value;
  }

  int digits(size_t fewest, size_t most) {
    valid_ &= starts_with_digits(fewest);
    int value = 0;
    for (size_t i = 0; i < most && starts_with_digits(1); ++i) {
      value = value * 10 + (rest_.front() - '0');
      rest_.remove_prefix(1);
    }
    return value;
  }

  bool starts_with_digits(size_t count) const {
    return rest_.size() >= count && std::ranges::all_of(rest_.substr(0, count), ascii::is_digit);
  }

  bool take(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  // Returns whether anything is left. Java writes a narrow no-break space before AM and PM.
  bool skip_blanks() {
    while (take(" ") || take(",") || take("\u202F")) {
    }
    return !rest_.empty();
  }

  std::string_view rest_;
  bool valid_ = true;
  bool day_came_first_ = false;
  bool has_half_day_ = false;
  std::optional<int> year_;
  std::optional<int> month_;
  std::optional<int> day_;
  std::optional<int> weekday_;
  std::optional<int64_t> clock_;
  std::optional<int> offset_;  // seconds
  std::optional<std::string_view> zone_;
};

// The offset in "/Date(1709294400000+0100)/" only says where it was written.
std::optional<WrittenTime> read_dotnet_json(std::string_view inside) {
  const auto millis = ascii::parse_number<int64_t>(inside.substr(0, inside.find_first_of("+-", 1)));
  if (!millis || *millis < (kFirstInstant - kUnixEpoch) / 1000 ||
      *millis > (kLastInstant - kUnixEpoch) / 1000) {
    return std::nullopt;
  }
  return WrittenTime{kUnixEpoch + *millis * 1000};
}

}  // namespace

std::optional<WrittenTime> read_time_words(std::string_view text) {
  if (text.size() > 2 && text.starts_with('"') && text.ends_with('"')) {
    text = text.substr(1, text.size() - 2);
  }
  if (text.starts_with("/Date(") && text.ends_with(")/")) {
    return read_dotnet_json(text.substr(6, text.size() - 8));
  }
  return WordReader(text).read();
}

}  // namespace pgsink
