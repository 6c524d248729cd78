#include "store/remote/numeric.h"

#include <algorithm>

#include "base/bytes.h"
#include "store/remote/big_endian.h"

namespace pgsink::remote {

StoredNumeric numeric_from_wire(std::string_view bytes) {
  const auto word = [&] { return static_cast<uint16_t>(from_big_endian(take(bytes, 2))); };
  StoredNumeric number;
  number.digits.resize(word());
  number.weight = static_cast<int16_t>(word());
  number.sign = word();
  number.scale = word();
  std::ranges::generate(number.digits, word);
  return number;
}

void append_wire_numeric(std::string& out, const StoredNumeric& number) {
  append_big_endian(out, number.digits.size(), 2);
  for (const uint16_t word : {static_cast<uint16_t>(number.weight), number.sign, number.scale}) {
    append_big_endian(out, word, 2);
  }
  for (const uint16_t word : number.digits) append_big_endian(out, word, 2);
}

}  // namespace pgsink::remote
