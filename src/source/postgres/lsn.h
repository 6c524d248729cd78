#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <cstdlib>
#include <string>

namespace pgsink::postgres {

// A place in the source's WAL.
using Lsn = uint64_t;

inline std::string format_lsn(Lsn lsn) {
  return fmt::format("{:X}/{:X}", lsn >> 32, lsn & UINT32_MAX);
}

// Zero for empty text.
inline Lsn parse_lsn(const std::string& text) {
  char* slash = nullptr;
  const Lsn high = std::strtoull(text.c_str(), &slash, 16);
  return *slash == '/' ? high << 32 | std::strtoull(slash + 1, nullptr, 16) : 0;
}

}  // namespace pgsink::postgres
