#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pgsink {

// The parts of a value of type numeric, as PostgreSQL's numeric.c has them.
struct StoredNumeric {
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
