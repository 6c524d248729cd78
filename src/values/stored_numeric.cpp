#include "values/stored_numeric.h"

#include <fmt/format.h>

#include <iterator>

#include "base/bytes.h"

namespace pgsink {

StoredNumeric StoredNumeric::read(std::string_view bytes) {
  StoredNumeric number;
  const auto header = take_bytes<uint16_t>(bytes);
  if (header >= kNaN) {
    number.sign = header;
  } else if ((header & kFormBits) == kShort) {
    number.sign = (header & kShortNegative) != 0 ? kNegative : 0;
    number.scale = header >> 7 & 63;
    number.weight = static_cast<int16_t>((header & 63) - (header & 64));
  } else {
    number.sign = header & kFormBits;
    number.scale = header & ~kFormBits;
    number.weight = take_bytes<int16_t>(bytes);
  }
  while (!bytes.empty()) number.digits.push_back(take_bytes<uint16_t>(bytes));
  return number;
}

void StoredNumeric::print(std::string& out) const {
  if (sign >= kNaN) {
    out += sign == kNaN ? "NaN" : sign == kInfinity ? "Infinity" : "-Infinity";
    return;
  }
  const auto digit = [this](int place) {
    return place >= 0 && place < std::ssize(digits) ? digits[static_cast<size_t>(place)] : 0;
  };
  const auto append_group = [&](int place) {
    fmt::format_to(std::back_inserter(out), "{:04}", digit(place));
  };
  if (sign == kNegative) out += '-';
  out += fmt::format_int(weight < 0 ? 0 : digit(0)).c_str();
  for (int place = 1; place <= weight; ++place) append_group(place);
  if (scale == 0) return;
  out += '.';
  const size_t end = out.size() + scale;
  for (int place = weight + 1; out.size() < end; ++place) append_group(place);
  out.resize(end);
}

}  // namespace pgsink
