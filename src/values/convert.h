#pragma once

#include <string>

#include "base/arena.h"
#include "values/datum.h"
#include "values/raw_value.h"
#include "values/short_text.h"
#include "values/time_format.h"
#include "values/type.h"

namespace pgsink {

// Raise it when a SQLite value starts to convert differently: every table is then compared anew.
inline constexpr int kConversionVersion = 2;

enum class Outcome : uint8_t { Clean, Repaired, Refused };

struct Converted {
  Datum datum = 0;
  bool is_null = true;  // true when refused
  Outcome outcome = Outcome::Clean;
  const char* problem = nullptr;  // a static phrase that follows the value: "is not an integer"
};

// convert() without its short cuts.
Converted convert_any(const RawValue& value, Type type, Arena& arena, TimeFormat format);

// The one conversion, for scans and passes. Safe on any thread. The Datum lives in `arena`, is
// UTF-8 where it is text, and has the very bytes that PostgreSQL's input function would build.
[[gnu::always_inline]] inline Converted convert(const RawValue& value, Type type, Arena& arena,
                                                TimeFormat format = {}) {
  if (value.storage == Storage::Integer && type == Type::Int8) {
    return {static_cast<Datum>(value.integer), false};
  }
  if (value.storage == Storage::Text && type == Type::Text) {
    if (const Datum text = short_ascii_datum(value.bytes, arena)) return {text, false};
  }
  return convert_any(value, type, arena, format);
}

// The value as a message shows it: quoted, valid UTF-8, cut to a few dozen characters.
std::string describe(const RawValue& value);

}  // namespace pgsink
