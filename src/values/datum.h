#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/arena.h"

// PostgreSQL's in-memory values, built without its headers so that any thread may build them.
// The layouts are those of its data files, which do not change between releases.
namespace pgsink {

static_assert(std::endian::native == std::endian::little && sizeof(void*) == 8,
              "pgsink needs a 64-bit little-endian machine");

using Datum = uintptr_t;

inline constexpr size_t kVarlenaHeader = 4;
inline constexpr size_t kUuidBytes = 16;

inline Datum pointer_datum(const void* pointer) { return reinterpret_cast<Datum>(pointer); }

inline const char* datum_pointer(Datum datum) { return std::bit_cast<const char*>(datum); }

inline void set_varlena_size(char* varlena, size_t payload_bytes) {
  const auto header = static_cast<uint32_t>((payload_bytes + kVarlenaHeader) << 2);
  std::memcpy(varlena, &header, sizeof header);
}

inline Datum varlena_datum(std::string_view payload, Arena& arena) {
  char* varlena = arena.allocate(kVarlenaHeader + payload.size());
  set_varlena_size(varlena, payload.size());
  payload.copy(varlena + kVarlenaHeader, payload.size());
  return pointer_datum(varlena);
}

// The bytes after the header, which may be the one-byte form. Not for a value in TOAST storage.
inline std::string_view varlena_payload(Datum datum) {
  const char* varlena = datum_pointer(datum);
  const auto first = static_cast<uint8_t>(*varlena);
  if ((first & 1U) != 0) return {varlena + 1, static_cast<size_t>(first >> 1) - 1};
  uint32_t header = 0;
  std::memcpy(&header, varlena, sizeof header);
  return {varlena + kVarlenaHeader, (header >> 2) - kVarlenaHeader};
}

inline std::string_view copy_to_arena(std::string_view bytes, Arena& arena) {
  return varlena_payload(varlena_datum(bytes, arena));
}

}  // namespace pgsink
