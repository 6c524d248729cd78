#include "values/sqlite_jsonb.h"

#include <cstdint>

#include "values/json.h"
#include "values/text.h"

// An element is a byte with its size and kind, perhaps a longer size, and then its payload.
// Decoded here because the SQLite that pgsink is built with may be older than the format.
namespace pgsink {
namespace {

enum class Kind : uint8_t {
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
  Kind kind;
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
  const Element element{static_cast<Kind>(header & 15), bytes.substr(0, size)};
  if (size > bytes.size() || element.kind > Kind::Object) return std::nullopt;
  bytes.remove_prefix(size);
  return element;
}

bool append_element(std::string& json, const Element& element, size_t depth);

bool append_container(std::string& json, const Element& container, size_t depth) {
  const bool is_object = container.kind == Kind::Object;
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
  if (kind >= Kind::Array) return depth < kJsonDepth && append_container(json, element, depth);
  if (kind == Kind::RawText) {
    json += json_string(payload);
  } else if (kind >= Kind::Text) {
    json.append("\"").append(payload).append("\"");
  } else if (kind >= Kind::Integer) {
    json += payload;
    return !payload.empty() &&
           payload.find_first_not_of("0123456789+-.abcdefxABCDEFX") == std::string_view::npos;
  } else {
    json += kind == Kind::Null ? "null" : kind == Kind::True ? "true" : "false";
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
