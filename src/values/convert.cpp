#include "values/convert.h"

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/limits.h"
#include "values/ascii.h"
#include "values/json.h"
#include "values/json_repair.h"
#include "values/jsonb.h"
#include "values/number.h"
#include "values/sqlite_jsonb.h"
#include "values/text.h"
#include "values/time.h"

namespace pgsink {
namespace {

constexpr const char* kBadText = "holds a NUL or invalid UTF-8";
constexpr Converted kNotATime{0, true, Outcome::Repaired, "is not a time"};

Converted clean(Datum datum) { return {datum, false}; }
Converted refused(const char* problem) { return {0, true, Outcome::Refused, problem}; }

Converted repaired(Converted value, const char* problem) {
  if (value.outcome != Outcome::Clean) return value;
  return {value.datum, value.is_null, Outcome::Repaired, problem};
}

std::optional<int64_t> exact_integer(double real) {
  if (real < -0x1p63 || real >= 0x1p63 || real != std::trunc(real)) return std::nullopt;
  return static_cast<int64_t>(real);
}

std::optional<int64_t> integer_of(const RawValue& value) {
  if (value.storage == Storage::Integer) return value.integer;
  if (value.storage == Storage::Real) return exact_integer(value.real);
  if (value.storage == Storage::Blob) return std::nullopt;
  const auto decimal = Decimal::parse(ascii::trim(value.bytes));
  return decimal ? decimal->to_integer() : std::nullopt;
}

template <typename Integer>
Converted to_integer(const RawValue& value) {
  const auto integer = integer_of(value);
  if (!integer) return refused("is not an integer");
  if (!std::in_range<Integer>(*integer)) return refused("is out of range");
  return clean(static_cast<Datum>(*integer));
}

Converted to_bool(const RawValue& value) {
  if (value.storage == Storage::Text) {
    const std::string_view word = ascii::trim(value.bytes);
    if (ascii::is_one_of(word, {"true", "t", "yes", "y", "on"})) return clean(1);
    if (ascii::is_one_of(word, {"false", "f", "no", "n", "off"})) return clean(0);
  }
  const int64_t integer = integer_of(value).value_or(-1);
  if (integer != 0 && integer != 1) return refused("is not a boolean");
  return clean(static_cast<Datum>(integer));
}

Converted to_float8(const RawValue& value) {
  std::optional<double> real;
  if (value.storage == Storage::Real) {
    real = value.real;
  } else if (value.storage == Storage::Text) {
    real = parse_real(ascii::trim(value.bytes));
  } else if (value.storage == Storage::Integer) {
    real = static_cast<double>(value.integer);
    if (exact_integer(*real) != value.integer) return refused("would be rounded");
  }
  return real ? clean(std::bit_cast<Datum>(*real)) : refused("is not a number");
}

// 0.1 fits although the two types hold different approximations of it: it prints the same.
Converted to_float4(const RawValue& value) {
  const Converted wide = to_float8(value);
  if (wide.is_null) return wide;
  const auto real = std::bit_cast<double>(wide.datum);
  const auto narrow = static_cast<float>(real);
  std::array<char, 32> digits{};
  const std::string_view text(digits.data(),
                              std::to_chars(digits.begin(), digits.end(), narrow).ptr);
  const bool fits = narrow == real || std::isnan(real) || parse_real(text) == real;
  if (!fits) return refused("would be rounded");
  return clean(static_cast<Datum>(std::bit_cast<int32_t>(narrow)));
}

Converted to_numeric(const RawValue& value, Arena& arena) {
  std::optional<Datum> numeric;
  if (value.storage == Storage::Text) {
    numeric = numeric_datum(ascii::trim(value.bytes), arena);
  } else if (value.is_number()) {
    std::string text = number_text(value);
    if (text.ends_with(".0")) text.resize(text.size() - 2);
    numeric = numeric_datum(text, arena);
  }
  return numeric ? clean(*numeric) : refused("is not a number");
}

Converted to_bytea(const RawValue& value, Arena& arena) {
  if (value.is_number()) return clean(varlena_datum(number_text(value), arena));
  return clean(varlena_datum(value.bytes, arena));
}

Converted to_text(const RawValue& value, Arena& arena) {
  if (value.is_number() || is_clean_text(value.bytes)) return to_bytea(value, arena);
  if (value.storage == Storage::Blob && !is_utf8(value.bytes)) {
    return clean(varlena_datum(hex_text(value.bytes), arena));
  }
  return repaired(clean(varlena_datum(repair_text(value.bytes), arena)), kBadText);
}

Converted to_timestamp(const RawValue& value, TimeFormat format) {
  WrittenTime time;
  return read_time(value, time, format) ? clean(static_cast<Datum>(time.instant())) : kNotATime;
}

// The date as written: midnight in any zone is that zone's date.
Converted to_date(const RawValue& value, TimeFormat format) {
  WrittenTime time;
  if (!read_time(value, time, format)) return kNotATime;
  if (time.local % kMicrosPerDay != 0) return refused("has a time of day");
  return clean(static_cast<Datum>(time.local / kMicrosPerDay));
}

// Takes what uuid_in() takes: optional braces, and a hyphen after any group of four digits.
bool parse_uuid(std::string_view text, std::span<char> uuid) {
  if (text.starts_with('{') && text.ends_with('}')) text = text.substr(1, text.size() - 2);
  for (size_t i = 0; i < uuid.size(); ++i) {
    if (i > 0 && i % 2 == 0 && text.starts_with('-')) text.remove_prefix(1);
    if (text.size() < 2) return false;
    uint8_t byte = 0;
    if (std::from_chars(text.data(), text.data() + 2, byte, 16).ptr != text.data() + 2) {
      return false;
    }
    uuid[i] = static_cast<char>(byte);
    text.remove_prefix(2);
  }
  return text.empty();
}

Converted to_uuid(const RawValue& value, Arena& arena) {
  char* uuid = arena.allocate(kUuidBytes);
  if (value.storage == Storage::Blob && value.bytes.size() == kUuidBytes) {
    value.bytes.copy(uuid, kUuidBytes);
  } else if (!parse_uuid(ascii::trim(value.bytes), {uuid, kUuidBytes})) {
    return refused("is not a UUID");
  }
  return clean(pointer_datum(uuid));
}

bool has_nul_escape(std::string_view json) {
  for (size_t at = json.find('\\'); at != std::string_view::npos; at = json.find('\\', at + 2)) {
    if (json.substr(at).starts_with("\\u0000")) return true;
  }
  return false;
}

Converted to_json_string(std::string_view text, Type type, Arena& arena) {
  const JsonNode string{JsonNode::Kind::String, 1, text};
  const auto jsonb = jsonb_datum({&string, 1}, arena);
  if (!jsonb) return refused("is too large for jsonb");
  if (type == Type::Jsonb) return clean(*jsonb);
  const std::string json = json_string(text);
  if (json.size() > limits::kValueBytes) return refused("is too large for json");
  return clean(varlena_datum(json, arena));
}

// Nothing if it is not valid JSON.
std::optional<Converted> parse_json(std::string_view json, Type type, Arena& arena) {
  if (has_nul_escape(json)) return std::nullopt;
  const JsonDocument document(json);
  if (document.status() == JsonDocument::Status::Invalid) return std::nullopt;
  std::optional<Datum> datum;
  if (document.status() == JsonDocument::Status::Parsed) {
    datum = type == Type::Jsonb ? jsonb_datum(document.nodes(), arena) : varlena_datum(json, arena);
  }
  if (!datum) return repaired(to_json_string(json, type, arena), "is too deep or large for jsonb");
  return clean(*datum);
}

Converted clean_text_to_json(std::string_view text, Type type, Arena& arena) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string_view json =
      text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  if (const auto parsed = parse_json(json, type, arena)) return *parsed;
  const auto mended = repair_json(json);
  const auto parsed = mended ? parse_json(mended->text, type, arena) : std::nullopt;
  return parsed ? repaired(*parsed, mended->problem) : to_json_string(text, type, arena);
}

Converted text_to_json(std::string_view text, Type type, Arena& arena) {
  if (is_clean_text(text)) return clean_text_to_json(text, type, arena);
  return repaired(clean_text_to_json(repair_text(text), type, arena), kBadText);
}

// As in SQLite, a BLOB that could be either binary JSONB or text is the former.
Converted to_json(const RawValue& value, Type type, Arena& arena) {
  if (value.is_number()) return text_to_json(number_text(value), type, arena);
  if (value.storage == Storage::Blob) {
    if (const auto text = sqlite_jsonb_text(value.bytes)) {
      return convert(RawValue::of_text(*text), type, arena);
    }
    if (!is_utf8(value.bytes)) return refused("is not JSON");
  }
  return text_to_json(value.bytes, type, arena);
}

}  // namespace

Converted convert_any(const RawValue& value, Type type, Arena& arena, TimeFormat format) {
  if (value.storage == Storage::Null) return {};
  if (value.bytes.size() > limits::kValueBytes) return refused("is larger than 256 MB");
  const bool is_empty_text = value.storage == Storage::Text && value.bytes.empty();
  if (is_empty_text && type != Type::Text && type != Type::Bytea) return {};
  switch (type) {
    case Type::Bool:
      return to_bool(value);
    case Type::Int2:
      return to_integer<int16_t>(value);
    case Type::Int4:
      return to_integer<int32_t>(value);
    case Type::Int8:
      return to_integer<int64_t>(value);
    case Type::Float4:
      return to_float4(value);
    case Type::Float8:
      return to_float8(value);
    case Type::Numeric:
      return to_numeric(value, arena);
    case Type::Bytea:
      return to_bytea(value, arena);
    case Type::Date:
      return to_date(value, format);
    case Type::Timestamp:
    case Type::TimestampTz:
      return to_timestamp(value, format);
    case Type::Uuid:
      return to_uuid(value, arena);
    case Type::Jsonb:
    case Type::JsonText:
      return to_json(value, type, arena);
    case Type::Text:
    case Type::Other:
      break;
  }
  return to_text(value, arena);
}

std::string describe(const RawValue& value) {
  if (value.storage == Storage::Null) return "NULL";
  if (value.is_number()) return number_text(value);
  const bool is_blob = value.storage == Storage::Blob;
  size_t shown = std::min<size_t>(value.bytes.size(), is_blob ? 20 : 60);
  const auto splits_character = [&value](size_t at) { return (value.bytes[at] & 0xC0) == 0x80; };
  while (!is_blob && shown > 56 && shown < value.bytes.size() && splits_character(shown)) --shown;
  const std::string_view start = value.bytes.substr(0, shown);
  return "'" + (is_blob ? hex_text(start) : repair_text(start)) +
         (shown < value.bytes.size() ? "...'" : "'");
}

}  // namespace pgsink
