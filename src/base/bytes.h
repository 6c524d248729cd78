#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "base/error.h"

// Packs the binary values that pgsink stores in its own tables.
namespace pgsink {

template <typename Value>
void append_bytes(std::string& out, const Value& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline void append_sized(std::string& out, std::string_view bytes) {
  append_bytes(out, static_cast<uint32_t>(bytes.size()));
  out.append(bytes);
}

inline std::string_view take(std::string_view& in, size_t size) {
  if (in.size() < size) {
    throw Error(sqlstate::kDataCorrupted, "pgsink's stored state is damaged",
                "Run pgsink_backfill() to rebuild it.");
  }
  const std::string_view taken = in.substr(0, size);
  in.remove_prefix(size);
  return taken;
}

template <typename Value>
Value take_bytes(std::string_view& in) {
  Value value;
  std::memcpy(&value, take(in, sizeof value).data(), sizeof value);
  return value;
}

// Seven bits a byte, so that small numbers are short.
inline void append_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

inline uint64_t take_varint(std::string_view& in) {
  uint64_t value = 0;
  for (unsigned shift = 0;; shift += 7) {
    const auto byte = take_bytes<uint8_t>(in);
    value |= uint64_t{byte & 0x7fU} << (shift % 64);
    if (byte < 0x80) return value;
  }
}

inline std::string_view take_sized(std::string_view& in) {
  return take(in, take_bytes<uint32_t>(in));
}

}  // namespace pgsink
