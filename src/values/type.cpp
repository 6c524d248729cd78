#include "values/type.h"

#include <array>
#include <optional>
#include <string>

#include "values/ascii.h"

namespace pgsink {
namespace {

struct TypeFacts {
  Type type;
  std::string_view name;
  uint32_t oid;
};

constexpr uint32_t kJsonOid = 114;
constexpr uint32_t kVarcharOid = 1043;

// In the order of the enum. The OIDs of built-in types never change.
constexpr std::array<TypeFacts, 16> kTypes{{
    {Type::Bool, "boolean", 16},
    {Type::Int2, "smallint", 21},
    {Type::Int4, "integer", 23},
    {Type::Int8, "bigint", 20},
    {Type::Float4, "real", 700},
    {Type::Float8, "double precision", 701},
    {Type::Numeric, "numeric", 1700},
    {Type::Text, "text", 25},
    {Type::Bytea, "bytea", 17},
    {Type::Date, "date", 1082},
    {Type::Timestamp, "timestamp without time zone", 1114},
    {Type::TimestampTz, "timestamp with time zone", 1184},
    {Type::Uuid, "uuid", 2950},
    {Type::Jsonb, "jsonb", 3802},
    {Type::JsonText, "text", 25},
    {Type::Other, "text", 25},
}};

// Whole words, unlike SQLite's own affinity rule, to which POINT and INTERVAL are integers.
std::optional<Type> type_for_word(std::string_view word) {
  using ascii::is_one_of;
  if (is_one_of(word, {"json", "jsonb"})) return Type::Jsonb;
  if (is_one_of(word, {"bool", "boolean"})) return Type::Bool;
  if (word.starts_with("timestamp") || word.starts_with("datetime") || word == "smalldatetime") {
    return Type::TimestampTz;
  }
  if (word == "date") return Type::Date;
  if (is_one_of(word,
                {"int",    "integer", "tinyint", "smallint", "mediumint",   "bigint",   "int2",
                 "int4",   "int8",    "int16",   "int32",    "int64",       "uint",     "uint8",
                 "uint16", "uint32",  "uint64",  "serial",   "smallserial", "bigserial"})) {
    return Type::Int8;
  }
  if (is_one_of(word, {"real", "double", "float", "float4", "float8", "float32", "float64"})) {
    return Type::Float8;
  }
  if (is_one_of(word, {"numeric", "decimal"})) return Type::Numeric;
  if (word.ends_with("blob") || is_one_of(word, {"bytea", "binary", "varbinary"})) {
    return Type::Bytea;
  }
  if (word.ends_with("char") || word.ends_with("text") || word == "character") return Type::Text;
  return std::nullopt;
}

}  // namespace

Type type_for_declaration(std::string_view declared) {
  const std::string lowered = ascii::lowered(declared);
  std::string_view rest = ascii::trim(lowered);
  if (rest.ends_with(']') || rest.ends_with("array")) return Type::Text;
  while (!rest.empty()) {
    const size_t end = std::min(rest.find_first_of(" \t\r\n("), rest.size());
    if (const auto type = type_for_word(rest.substr(0, end))) return *type;
    if (rest == "long") return Type::Int8;
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  return Type::Text;
}

Type type_suggested_by(std::string_view declared) {
  const std::string_view word = ascii::trim(declared.substr(0, declared.find('(')));
  if (ascii::is_one_of(word, {"number", "num", "dec", "money", "smallmoney", "currency"})) {
    return Type::Numeric;
  }
  return ascii::is_one_of(word, {"uuid", "uuid_text"}) ? Type::Uuid
                                                       : type_for_declaration(declared);
}

std::string_view type_name(Type type) { return kTypes[static_cast<size_t>(type)].name; }

uint32_t type_oid(Type type) { return kTypes[static_cast<size_t>(type)].oid; }

Type type_for_oid(uint32_t oid) {
  if (oid == kVarcharOid) return Type::Text;
  if (oid == kJsonOid) return Type::JsonText;
  const auto* found = std::find_if(kTypes.begin(), kTypes.end(),
                                   [oid](const TypeFacts& facts) { return facts.oid == oid; });
  return found == kTypes.end() ? Type::Other : found->type;
}

}  // namespace pgsink
