#pragma once

#include <cstddef>

// docs/guarantees.md states these.
namespace pgsink::limits {

inline constexpr size_t kValueBytes = size_t{256} << 20;
inline constexpr size_t kRowBytes = size_t{768} << 20;
inline constexpr size_t kQuarantinedBytes = size_t{96} << 20;  // as hex, it must fit one jsonb
inline constexpr size_t kKeyBytes = 2000;
inline constexpr size_t kColumns = 1500;
inline constexpr size_t kConfigBytes = size_t{1} << 20;
inline constexpr size_t kNameBytes = 63;

}  // namespace pgsink::limits
