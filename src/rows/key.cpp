#include "rows/key.h"

#include <fmt/core.h>

#include "base/bytes.h"
#include "base/hash.h"
#include "base/join.h"
#include "rows/row_data.h"
#include "values/text.h"

namespace pgsink {
namespace {

// An index holds the text, so it must stay short.
constexpr size_t kLongestKeyText = 1000;

}  // namespace

void append_key_part(std::string& key, const RawValue& part) {
  key += static_cast<char>(part.storage);
  if (part.storage == Storage::Integer) append_bytes(key, part.integer);
  if (part.storage == Storage::Real) append_bytes(key, part.real);
  if (part.storage == Storage::Text || part.storage == Storage::Blob) append_sized(key, part.bytes);
}

std::vector<RawValue> key_parts(std::string_view key) {
  std::vector<RawValue> parts;
  while (!key.empty()) {
    RawValue& part = parts.emplace_back(RawValue{take_bytes<Storage>(key)});
    if (part.storage == Storage::Integer) part.integer = take_bytes<int64_t>(key);
    if (part.storage == Storage::Real) part.real = take_bytes<double>(key);
    if (part.storage == Storage::Text || part.storage == Storage::Blob)
      part.bytes = take_sized(key);
  }
  return parts;
}

bool key_order(const std::string& a, const std::string& b) {
  const auto rank = [](std::string_view key) {
    const bool starts_with_integer = take_bytes<Storage>(key) == Storage::Integer;
    const int64_t integer = starts_with_integer ? take_bytes<int64_t>(key) : 0;
    return std::pair(integer, key);
  };
  return rank(a) < rank(b);
}

bool can_be_plain(Type form) {
  return is_integer(form) || form == Type::Text || form == Type::Bytea;
}

bool is_plain(const RawValue& part, Type form) {
  if (form == Type::Text) return part.storage == Storage::Text && is_clean_text(part.bytes);
  if (form == Type::Bytea) return part.storage == Storage::Blob;
  return is_integer(form) && part.storage == Storage::Integer;
}

RawValue plain_part(Datum value, Type form) {
  if (form == Type::Text) return RawValue::of_text(varlena_payload(value));
  if (form == Type::Bytea) return RawValue::of_blob(varlena_payload(value));
  if (form == Type::Int2) return RawValue::of_integer(static_cast<int16_t>(value));
  if (form == Type::Int4) return RawValue::of_integer(static_cast<int32_t>(value));
  return RawValue::of_integer(static_cast<int64_t>(value));
}

std::string key_text(std::string_view key, bool ascii_only) {
  const std::vector<RawValue> parts = key_parts(key);
  const auto as_json = [&](const RawValue& part) { return json_value(part, ascii_only); };
  std::string text =
      parts.size() == 1 ? plain_text(parts[0], ascii_only) : "[" + join(parts, ", ", as_json) + "]";
  if (text.size() <= kLongestKeyText) return text;
  return fmt::format("long key {:016x}", hash_bytes(key));
}

}  // namespace pgsink
