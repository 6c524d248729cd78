#include "store/remote/numeric.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "base/bytes.h"
#include "store/remote/big_endian.h"

// The layouts are those of PostgreSQL's numeric.c.
namespace pgsink::remote {
namespace {

constexpr uint16_t kFormBits = 0xC000;
constexpr uint16_t kNegative = 0x4000;
constexpr uint16_t kShort = 0x8000;
constexpr uint16_t kShortNegative = 0x2000;
constexpr uint16_t kNaN = 0xC000;
constexpr uint16_t kInfinity = 0xD000;

}  // namespace

Numeric Numeric::from_stored(std::string_view bytes) {
  Numeric number;
  const auto header = take_bytes<uint16_t>(bytes);
  if (header >= kNaN) {
    number.sign_ = header;
  } else if ((header & kFormBits) == kShort) {
    number.sign_ = (header & kShortNegative) != 0 ? kNegative : 0;
    number.scale_ = header >> 7 & 63;
    number.weight_ = static_cast<int16_t>((header & 63) - (header & 64));
  } else {
    number.sign_ = header & kFormBits;
    number.scale_ = header & ~kFormBits;
    number.weight_ = take_bytes<int16_t>(bytes);
  }
  while (!bytes.empty()) number.digits_.push_back(take_bytes<uint16_t>(bytes));
  return number;
}

Numeric Numeric::from_wire(std::string_view bytes) {
  const auto word = [&] { return static_cast<uint16_t>(from_big_endian(take(bytes, 2))); };
  Numeric number;
  number.digits_.resize(word());
  number.weight_ = static_cast<int16_t>(word());
  number.sign_ = word();
  number.scale_ = word();
  std::ranges::generate(number.digits_, word);
  return number;
}

void Numeric::append_wire(std::string& out) const {
  append_big_endian(out, digits_.size(), 2);
  for (const uint16_t word : {static_cast<uint16_t>(weight_), sign_, scale_}) {
    append_big_endian(out, word, 2);
  }
  for (const uint16_t word : digits_) append_big_endian(out, word, 2);
}

int Numeric::digit(int place) const {
  return place >= 0 && place < std::ssize(digits_) ? digits_[static_cast<size_t>(place)] : 0;
}

void Numeric::append_text(std::string& out) const {
  if (sign_ >= kNaN) {
    out += sign_ == kNaN ? "NaN" : sign_ == kInfinity ? "Infinity" : "-Infinity";
    return;
  }
  const auto append_group = [&](int place) {
    fmt::format_to(std::back_inserter(out), "{:04}", digit(place));
  };
  if (sign_ == kNegative) out += '-';
  out += fmt::format_int(weight_ < 0 ? 0 : digit(0)).c_str();
  for (int place = 1; place <= weight_; ++place) append_group(place);
  if (scale_ == 0) return;
  out += '.';
  const size_t end = out.size() + scale_;
  for (int place = weight_ + 1; out.size() < end; ++place) append_group(place);
  out.resize(end);
}

}  // namespace pgsink::remote
