#include "values/sqlite_jsonb.h"

#include <cstdint>

#include "values/ascii.h"
#include "values/json.h"
#include "values/text.h"

// An element is a byte with its size and kind, perhaps a longer size, and then its payload.
// Decoded here because the SQLite that pgsink is built with may be older than the format.
namespace pgsink {
namespace {

enum class ElementType : uint8_t {
  Null,
  True,
  False,
  Integer,
  Integer5,
  Real,
  Real5,
  Text,
  EscapedText,
  Text5,
  RawText,
  Array,
  Object,
};

constexpr unsigned kFirstLongSize = 12;

struct Element {
  ElementType kind;
  std::string_view payload;
};

std::optional<Element> take_element(std::string_view& bytes) {
  const auto header = static_cast<uint8_t>(bytes.front());
  bytes.remove_prefix(1);
  uint64_t size = header >> 4;
  if (size >= kFirstLongSize) {
    const size_t width = size_t{1} << (size - kFirstLongSize);
    if (width > bytes.size()) return std::nullopt;
    size = 0;
    for (const char byte : bytes.substr(0, width)) size = size << 8 | static_cast<uint8_t>(byte);
    bytes.remove_prefix(width);
  }
  const Element element{static_cast<ElementType>(header & 15), bytes.substr(0, size)};
  if (size > bytes.size() || element.kind > ElementType::Object) return std::nullopt;
  bytes.remove_prefix(size);
  return element;
}

// SQLite keeps JSON5's numbers as they were written: 0x1F, .5, 5. and +5.
bool append_number(std::string& json, std::string_view number) {
  if (number.starts_with('-')) json += '-';
  if (number.starts_with('-') || number.starts_with('+')) number.remove_prefix(1);
  if (ascii::is_one_of(number.substr(0, 2), {"0x"})) {
    const std::string_view digits = number.substr(2);
    const auto value = ascii::parse_number<uint64_t>(digits, 16);
    json += value ? std::to_string(*value) : "9.0e999";
    return !digits.empty() &&
           digits.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
  }
  if (number.starts_with('.')) json += '0';
  for (size_t i = 0; i < number.size(); ++i) {
    json += number[i];
    if (number[i] == '.' && (i + 1 == number.size() || !ascii::is_digit(number[i + 1])))
      json += '0';
  }
  return !number.empty() && number.find_first_not_of("0123456789+-.eE") == std::string_view::npos;
}

// What follows a backslash in JSON5, and its spelling in JSON. A line break is dropped.
constexpr std::pair<std::string_view, std::string_view> kJson5Escapes[] = {
    {"'", "'"}, {"v", "\\u000b"}, {"0", "\\u0000"}, {"x", "\\u00"}, {"\r\n", ""},
    {"\r", ""}, {"\n", ""},       {"\u2028", ""},   {"\u2029", ""}};

// Returns how many bytes of `escape`, which follows a backslash, it has used.
size_t append_escape(std::string& json, std::string_view escape) {
  for (const auto& [written, meant] : kJson5Escapes) {
    if (!escape.starts_with(written)) continue;
    json += meant;
    return written.size();
  }
  json.append("\\").append(escape.substr(0, 1));
  return 1;
}

// A string that was written in single quotes can hold a bare double one.
bool append_string(std::string& json, std::string_view text) {
  json += '"';
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\') {
      append_json_character(json, text[at]);
    } else if (at + 1 < text.size()) {
      at += append_escape(json, text.substr(at + 1));
    } else {
      return false;
    }
  }
  json += '"';
  return true;
}

bool append_element(std::string& json, const Element& element, size_t depth);

bool append_container(std::string& json, const Element& container, size_t depth) {
  const bool is_object = container.kind == ElementType::Object;
  json += is_object ? '{' : '[';
  size_t count = 0;
  for (std::string_view rest = container.payload; !rest.empty(); ++count) {
    if (count > 0) json += is_object && count % 2 == 1 ? ':' : ',';
    const auto child = take_element(rest);
    if (!child || !append_element(json, *child, depth + 1)) return false;
  }
  json += is_object ? '}' : ']';
  return !is_object || count % 2 == 0;
}

bool append_element(std::string& json, const Element& element, size_t depth) {
  const auto& [kind, payload] = element;
  if (kind >= ElementType::Array)
    return depth < kJsonDepth && append_container(json, element, depth);
  if (kind == ElementType::RawText) {
    json += json_string(payload);
  } else if (kind >= ElementType::Text) {
    return append_string(json, payload);
  } else if (kind >= ElementType::Integer) {
    return append_number(json, payload);
  } else {
    json += kind == ElementType::Null ? "null" : kind == ElementType::True ? "true" : "false";
    return payload.empty();
  }
  return true;
}

}  // namespace

std::optional<std::string> sqlite_jsonb_text(std::string_view blob) {
  const auto root = blob.empty() ? std::nullopt : take_element(blob);
  std::string json;
  if (!root || !blob.empty() || !append_element(json, *root, 0)) return std::nullopt;
  return json;
}

}  // namespace pgsink
