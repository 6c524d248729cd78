#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "values/datum.h"

namespace pgsink {

// Most values are ids and states, for which library calls to check and to copy cost more than the
// work itself. Returns 0 for text that is long, or holds a NUL or more than ASCII.
[[gnu::always_inline]] inline Datum short_ascii_datum(std::string_view text, Arena& arena) {
  constexpr size_t kLongest = 96;
  constexpr uint64_t kOnes = 0x0101010101010101;
  const size_t size = text.size();
  if (size > kLongest) return 0;
  char* const varlena = arena.allocate(kVarlenaHeader + size);
  uint64_t high_bits = 0;
  const auto copy = [&](auto word, size_t at) {
    std::memcpy(&word, text.data() + at, sizeof word);
    std::memcpy(varlena + kVarlenaHeader + at, &word, sizeof word);
    // Subtracting 1 sets the high bit of a NUL.
    high_bits |= word | static_cast<decltype(word)>(word - kOnes);
  };
  // The last word overlaps the one before it.
  if (size >= sizeof(uint64_t)) {
    for (size_t at = 0; at + sizeof(uint64_t) < size; at += sizeof(uint64_t)) copy(uint64_t{}, at);
    copy(uint64_t{}, size - sizeof(uint64_t));
  } else if (size >= sizeof(uint32_t)) {
    copy(uint32_t{}, 0);
    copy(uint32_t{}, size - sizeof(uint32_t));
  } else {
    for (size_t at = 0; at < size; ++at) copy(uint8_t{}, at);
  }
  if ((high_bits & (kOnes << 7)) != 0) {
    arena.shrink_last(varlena, 0);
    return 0;
  }
  set_varlena_size(varlena, size);
  return pointer_datum(varlena);
}

}  // namespace pgsink
