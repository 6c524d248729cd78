#pragma once

#include <xxhash.h>
#ifdef __x86_64__
#include <xxh_x86dispatch.h>  // picks the widest instructions that the processor has
#endif

#include <cstdint>
#include <string_view>

namespace pgsink {

// XXH3, whose results are fixed, so they may be stored.
inline uint64_t hash_bytes(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace pgsink
