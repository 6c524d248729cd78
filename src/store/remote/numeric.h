#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pgsink::remote {

// A value of type numeric, between its stored form, its binary form on the wire and its text.
class Numeric {
 public:
  // Takes what follows the varlena header.
  static Numeric from_stored(std::string_view bytes);
  static Numeric from_wire(std::string_view bytes);

  void append_wire(std::string& out) const;
  void append_text(std::string& out) const;

 private:
  int digit(int place) const;

  uint16_t sign_ = 0;  // also says NaN or an infinity
  int16_t weight_ = 0;
  uint16_t scale_ = 0;
  std::vector<uint16_t> digits_;  // in base 10,000
};

}  // namespace pgsink::remote
