#pragma once

#include <endian.h>

#include <bit>
#include <cstdint>
#include <cstring>

// What all of SQLite's files have in common. The format is at https://sqlite.org/fileformat2.html.
namespace pgsink {

// Pages count from 1.
using PageNumber = uint32_t;

// Offsets in the database header.
inline constexpr size_t kPageSizeAt = 16;
inline constexpr size_t kWriteVersionAt = 18;
inline constexpr size_t kReadVersionAt = 19;
inline constexpr size_t kReservedBytesAt = 20;
inline constexpr size_t kChangeCounterAt = 24;
inline constexpr size_t kSizeValidForAt = 92;

inline uint32_t big_endian_32(const char* bytes) {
  uint32_t value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return be32toh(value);
}

inline uint16_t big_endian_16(const char* bytes) {
  uint16_t value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return be16toh(value);
}

inline bool is_page_size(uint32_t size) {
  return std::has_single_bit(size) && size >= 512 && size <= 65536;
}

}  // namespace pgsink
