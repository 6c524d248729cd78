#pragma once

#include <cstdint>
#include <string_view>

namespace pgsink {

// The forms that conversion produces. Any other PostgreSQL type is read from one of the last two
// by its own input function.
enum class Type : uint8_t {
  Bool,
  Int2,
  Int4,
  Int8,
  Float4,
  Float8,
  Numeric,
  Text,
  Bytea,
  Date,
  Timestamp,
  TimestampTz,
  Uuid,
  Jsonb,
  JsonText,  // a text Datum holding valid JSON, by the rules of Jsonb
  Other,     // a text Datum; empty text is NULL
};

constexpr bool is_integer(Type type) {
  return type == Type::Int2 || type == Type::Int4 || type == Type::Int8;
}
constexpr bool is_time(Type type) {
  return type == Type::Date || type == Type::Timestamp || type == Type::TimestampTz;
}

// The type for a column that SQLite declares as `declared`.
Type type_for_declaration(std::string_view declared);

// The same, except that NUMBER, UUID and the like get the type that they suggest, in place of text.
// It is for a column whose values may yet choose another.
Type type_suggested_by(std::string_view declared);

inline bool is_vague(std::string_view declared) {
  return type_suggested_by(declared) != type_for_declaration(declared);
}

// As format_type() spells it; "text" for the last two.
std::string_view type_name(Type type);

// The OID of the Datum that conversion builds; that of text for the last two.
uint32_t type_oid(Type type);

// The form from which a value of the built-in type `oid` is made: Text for varchar too, JsonText
// for json, Other for one that has no form of its own.
Type type_for_oid(uint32_t oid);

}  // namespace pgsink
