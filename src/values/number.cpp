#include "values/number.h"

#include <charconv>
#include <cmath>
#include <limits>

#include "values/ascii.h"
#include "values/stored_numeric.h"

namespace pgsink {
namespace {

// The layout of numeric, from PostgreSQL's numeric.c: a header, then digits in base 10,000.
constexpr int64_t kMaxWeight = 32767;
constexpr int64_t kMaxScale = 16383;
constexpr int64_t kMaxExponent = std::numeric_limits<int32_t>::max() / 2 - 1;
constexpr int64_t kShortMaxScale = 63;
constexpr int64_t kShortMinWeight = -64;
constexpr int64_t kShortMaxWeight = 63;

// Which base-10,000 digit holds 10^power. Rounds down, for negative powers too.
int64_t weight_of(int64_t power) { return power >> 2; }

char* put_word(char* out, int64_t value) {
  const auto word = static_cast<uint16_t>(value);
  std::memcpy(out, &word, sizeof word);
  return out + sizeof word;
}

bool take_letter(std::string_view& text, char c) {
  if (text.empty() || ascii::lower(text.front()) != c) return false;
  text.remove_prefix(1);
  return true;
}

// Whether it was a minus.
bool take_sign(std::string_view& text) { return !take_letter(text, '+') && take_letter(text, '-'); }

std::string_view take_digits(std::string_view& text) {
  const auto* end = std::ranges::find_if_not(text, [](char c) { return ascii::is_digit(c); });
  const std::string_view digits(text.begin(), end);
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<int64_t> take_exponent(std::string_view& text) {
  if (!take_letter(text, 'e')) return 0;
  const bool negative = take_sign(text);
  const std::string_view digits = take_digits(text);
  int64_t value = 0;
  const auto result = std::from_chars(digits.begin(), digits.end(), value);
  if (result.ec != std::errc{} || value > kMaxExponent) return std::nullopt;
  return negative ? -value : value;
}

std::optional<double> parse_special(std::string_view text) {
  if (ascii::is_one_of(text, {"nan"})) return std::numeric_limits<double>::quiet_NaN();
  const bool negative = take_sign(text);
  if (!ascii::is_one_of(text, {"inf", "infinity"})) return std::nullopt;
  return negative ? -HUGE_VAL : HUGE_VAL;
}

}  // namespace

[[gnu::flatten]] std::optional<Decimal> Decimal::parse(std::string_view text) {
  Decimal number;
  number.negative_ = take_sign(text);
  number.whole_ = take_digits(text);
  if (take_letter(text, '.')) number.fraction_ = take_digits(text);
  if (number.whole_.empty() && number.fraction_.empty()) return std::nullopt;
  const auto exponent = take_exponent(text);
  if (!exponent || !text.empty()) return std::nullopt;
  number.exponent_ = *exponent;
  number.find_significant_digits();
  if (number.scale() > kMaxScale || weight_of(number.highest_) > kMaxWeight) return std::nullopt;
  return number;
}

int Decimal::digit(int64_t power) const {
  const int64_t place = power - exponent_;
  if (place >= std::ssize(whole_) || -place > std::ssize(fraction_)) return 0;
  return (place >= 0 ? whole_.end()[-place - 1] : fraction_.begin()[-place - 1]) - '0';
}

void Decimal::find_significant_digits() {
  int64_t highest = exponent_ + std::ssize(whole_) - 1;
  int64_t lowest = exponent_ - std::ssize(fraction_);
  while (highest >= lowest && digit(highest) == 0) --highest;
  if (highest < lowest) return;
  while (digit(lowest) == 0) ++lowest;
  highest_ = highest;
  lowest_ = lowest;
}

int64_t Decimal::scale() const { return std::max<int64_t>(0, std::ssize(fraction_) - exponent_); }

std::optional<int64_t> Decimal::to_integer() const {
  if (lowest_ < 0) return std::nullopt;
  int64_t value = 0;
  for (int64_t power = highest_; power >= 0; --power) {
    const int next = negative_ ? -digit(power) : digit(power);
    if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, next, &value)) {
      return std::nullopt;
    }
  }
  return value;
}

size_t Decimal::write_numeric(char* out) const {
  const int64_t weight = is_zero() ? 0 : weight_of(highest_);
  const bool negative = negative_ && !is_zero();
  char* next = out + kVarlenaHeader;
  if (scale() <= kShortMaxScale && weight >= kShortMinWeight && weight <= kShortMaxWeight) {
    next = put_word(next, StoredNumeric::kShort | (negative ? StoredNumeric::kShortNegative : 0) |
                              scale() << 7 | (weight & 127));
  } else {
    next = put_word(put_word(next, (negative ? StoredNumeric::kNegative : 0) | scale()), weight);
  }
  for (int64_t group = weight_of(highest_); group >= weight_of(lowest_); --group) {
    int value = 0;
    for (int place = 3; place >= 0; --place) value = value * 10 + digit(group * 4 + place);
    next = put_word(next, value);
  }
  const auto size = static_cast<size_t>(next - out);
  set_varlena_size(out, size - kVarlenaHeader);
  return size;
}

std::optional<double> parse_real(std::string_view text) {
  if (!Decimal::parse(text)) return parse_special(text);
  take_letter(text, '+');
  double value = 0;
  if (std::from_chars(text.begin(), text.end(), value).ec != std::errc{}) return std::nullopt;
  return value;
}

std::optional<Datum> numeric_datum(std::string_view text, Arena& arena) {
  if (const auto number = Decimal::parse(text)) {
    char* numeric = arena.allocate(Decimal::max_numeric_bytes(text.size()));
    number->write_numeric(numeric);
    return pointer_datum(numeric);
  }
  const auto special = parse_special(text);
  if (!special) return std::nullopt;
  char header[2];
  put_word(header, std::isnan(*special) ? StoredNumeric::kNaN
                   : *special > 0       ? StoredNumeric::kInfinity
                                        : StoredNumeric::kNegativeInfinity);
  return varlena_datum({header, sizeof header}, arena);
}

}  // namespace pgsink
