#pragma once

#include <string>
#include <string_view>

#include "values/raw_value.h"

namespace pgsink {

inline constexpr std::string_view kReplacement = "\uFFFD";

// Valid UTF-8 without NUL: what a PostgreSQL text value can hold.
bool is_clean_text(std::string_view bytes);

bool is_utf8(std::string_view bytes);

// U+FFFD in place of each NUL and each maximal invalid sequence.
std::string repair_text(std::string_view bytes);

// "\x" and two digits a byte.
std::string hex_text(std::string_view bytes);

// The fewest digits that read back as the same double: "0.1", "2.0", "1e+20", "-Infinity".
std::string real_text(double value);
// The digits of an integer or a real.
std::string number_text(const RawValue& number);

// One byte of a JSON string, escaped if it must be.
void append_json_character(std::string& json, char c);

// A JSON string holding clean text.
std::string json_string(std::string_view text);

}  // namespace pgsink
