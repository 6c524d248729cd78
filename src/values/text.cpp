#include "values/text.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <cmath>

namespace pgsink {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

struct Sequence {
  size_t length;
  bool valid;
};

// The character at the start of `bytes`, or the longest start of one (Unicode, table 3-7).
Sequence first_sequence(std::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0xC2 || lead > 0xF4) return {1, lead != 0 && lead < 0x80};
  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (size_t i = 1; i < length; ++i, low = 0x80, high = 0xBF) {
    if (i == bytes.size()) return {i, false};
    const auto next = static_cast<uint8_t>(bytes[i]);
    if (next < low || next > high) return {i, false};
  }
  return {length, true};
}

}  // namespace

bool is_utf8(std::string_view bytes) { return simdjson::validate_utf8(bytes); }

bool is_clean_text(std::string_view bytes) {
  return bytes.find('\0') == std::string_view::npos && is_utf8(bytes);
}

std::string repair_text(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const Sequence sequence = first_sequence(bytes);
    text += sequence.valid ? bytes.substr(0, sequence.length) : kReplacement;
    bytes.remove_prefix(sequence.length);
  }
  return text;
}

std::string hex_text(std::string_view bytes) {
  std::string text = "\\x";
  text.reserve(2 + 2 * bytes.size());
  for (const char c : bytes) {
    text += kHexDigits[static_cast<uint8_t>(c) >> 4];
    text += kHexDigits[static_cast<uint8_t>(c) & 15];
  }
  return text;
}

std::string real_text(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  std::string text = fmt::format("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return text;
}

std::string number_text(const RawValue& number) {
  return number.storage == Storage::Integer ? std::to_string(number.integer)
                                            : real_text(number.real);
}

void append_json_character(std::string& json, char c) {
  if (c == '"' || c == '\\') json += '\\';
  if (static_cast<uint8_t>(c) < ' ') {
    json += fmt::format("\\u{:04x}", static_cast<int>(c));
  } else {
    json += c;
  }
}

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char c : text) append_json_character(json, c);
  return json + '"';
}

}  // namespace pgsink
