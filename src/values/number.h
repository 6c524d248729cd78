#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/arena.h"
#include "values/datum.h"

namespace pgsink {

// A number with the digits it was written with. Points into the text that it was parsed from.
class Decimal {
 public:
  // "-12.50", ".5", "1e-3". Nothing for other text, or for a number that numeric cannot hold.
  static std::optional<Decimal> parse(std::string_view text);

  // Nothing if it has a fraction or needs more than 64 bits.
  std::optional<int64_t> to_integer() const;

  // Room for write_numeric(), given the length of the text.
  static constexpr size_t max_numeric_bytes(size_t text_bytes) { return text_bytes / 2 + 12; }

  // Writes a numeric varlena, as numeric_in() would, and returns its size.
  size_t write_numeric(char* out) const;

 private:
  // The digit worth 10^power.
  int digit(int64_t power) const;
  void find_significant_digits();
  bool is_zero() const { return highest_ < lowest_; }
  int64_t scale() const;

  bool negative_ = false;
  std::string_view whole_;
  std::string_view fraction_;
  int64_t exponent_ = 0;
  int64_t highest_ = -1;  // the powers of the first and last digits that are not 0
  int64_t lowest_ = 0;
};

// A Decimal, or "inf", "Infinity" or "NaN" in any case. Nothing past a double's range.
std::optional<double> parse_real(std::string_view text);

// The same spellings as a numeric.
std::optional<Datum> numeric_datum(std::string_view text, Arena& arena);

}  // namespace pgsink
