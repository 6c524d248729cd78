#pragma once

#include <cmath>
#include <compare>
#include <cstdint>
#include <limits>
#include <string_view>

#include "values/datum.h"
#include "values/type.h"

namespace pgsink::scan {

// A converted value in a form that compares as PostgreSQL compares it (text: under collation "C").
struct Key {
  int64_t number = 0;
  std::string_view bytes;

  auto operator<=>(const Key&) const = default;
};

constexpr bool is_real(Type type) { return type == Type::Float4 || type == Type::Float8; }
constexpr bool is_string(Type type) { return type == Type::Text || type == Type::Bytea; }

inline double datum_real(Datum datum, Type type) {
  if (type == Type::Float4) return std::bit_cast<float>(static_cast<uint32_t>(datum));
  return std::bit_cast<double>(datum);
}

// -0 equals 0, and NaN equals itself and follows Infinity.
inline int64_t real_to_number(double real) {
  if (std::isnan(real)) return std::numeric_limits<int64_t>::max();
  const auto magnitude = std::bit_cast<int64_t>(std::abs(real));
  return real < 0 ? -magnitude : magnitude;
}

inline double number_to_real(int64_t number) {
  return number < 0 ? -std::bit_cast<double>(-number) : std::bit_cast<double>(number);
}

// Points into the Datum. Not for numeric or JSON.
inline Key key_of(Datum datum, Type type) {
  if (is_string(type)) return {0, varlena_payload(datum)};
  if (type == Type::Uuid) return {0, {datum_pointer(datum), kUuidBytes}};
  if (is_real(type)) return {real_to_number(datum_real(datum, type))};
  return {static_cast<int64_t>(datum)};
}

}  // namespace pgsink::scan
