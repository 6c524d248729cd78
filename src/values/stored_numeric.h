#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pgsink {

// The parts of a value of type numeric, as PostgreSQL's numeric.c has them.
struct StoredNumeric {
  // The bits of its first word.
  static constexpr uint16_t kFormBits = 0xC000;
  static constexpr uint16_t kNegative = 0x4000;
  static constexpr uint16_t kShort = 0x8000;
  static constexpr uint16_t kShortNegative = 0x2000;
  static constexpr uint16_t kNaN = 0xC000;
  static constexpr uint16_t kInfinity = 0xD000;
  static constexpr uint16_t kNegativeInfinity = 0xF000;

  // Takes what follows the varlena header.
  static StoredNumeric read(std::string_view bytes);

  // Appends what PostgreSQL prints.
  void print(std::string& out) const;

  uint16_t sign = 0;  // also says NaN or an infinity
  int16_t weight = 0;
  uint16_t scale = 0;
  std::vector<uint16_t> digits;  // in base 10,000
};

}  // namespace pgsink
