#include "values/convert.h"

#include <cstdlib>

#include "values/text.h"

using pgsink::RawValue;
using pgsink::Type;

namespace {

// Whatever the bytes: no crash, and text that PostgreSQL can hold.
void convert_to_every_type(const RawValue& value) {
  static pgsink::Arena arena;
  arena.reset();
  for (int i = 0; i <= static_cast<int>(Type::Other); ++i) {
    const auto type = static_cast<Type>(i);
    const pgsink::Converted result = pgsink::convert(value, type, arena);
    const bool is_text = !result.is_null && pgsink::type_name(type) == "text";
    if (is_text && !pgsink::is_clean_text(pgsink::varlena_payload(result.datum))) std::abort();
  }
  if (!pgsink::is_clean_text(pgsink::describe(value))) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  convert_to_every_type(RawValue::of_text(bytes));
  convert_to_every_type(RawValue::of_blob(bytes));
  if (int64_t bits = 0; size == sizeof bits) {
    std::memcpy(&bits, data, size);
    convert_to_every_type(RawValue::of_integer(bits));
    convert_to_every_type(RawValue::of_real(std::bit_cast<double>(bits)));
  }
  if (pgsink::is_clean_text(bytes) != (pgsink::repair_text(bytes) == bytes)) std::abort();
  pgsink::type_for_declaration(bytes);
  return 0;
}
