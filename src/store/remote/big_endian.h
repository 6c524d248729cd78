#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace pgsink::remote {

// Writes the low `size` bytes of the value, from 1 to 8.
inline void put_big_endian(char* out, uint64_t value, size_t size) {
  const uint64_t swapped = __builtin_bswap64(value << (64 - 8 * size));
  std::memcpy(out, &swapped, size);
}

inline void append_big_endian(std::string& out, uint64_t value, size_t size) {
  char bytes[sizeof value];
  put_big_endian(bytes, value, size);
  out.append(bytes, size);
}

// Reads a signed number of 1 to 8 bytes.
inline int64_t from_big_endian(std::string_view bytes) {
  uint64_t value = 0;
  std::memcpy(&value, bytes.data(), bytes.size());
  return static_cast<int64_t>(__builtin_bswap64(value)) >> (64 - 8 * bytes.size());
}

}  // namespace pgsink::remote
