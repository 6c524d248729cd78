#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "values/datum.h"
#include "values/raw_value.h"
#include "values/type.h"

// A source row's key, as a string of bytes that tells every two SQLite keys apart. Targets store
// it, so its format must not change.
//
// A part is *plain* when conversion keeps it as it is: an integer for an integer column, clean text
// for text, a BLOB for bytea. Two plain keys never collide, and a plain key can be found again from
// its converted value. Any other key is *odd*.
namespace pgsink {

void append_key_part(std::string& key, const RawValue& part);

// The parts point into `key`.
std::vector<RawValue> key_parts(std::string_view key);

// Near enough to the order of an index that looking keys up in it touches each page once.
bool key_order(const std::string& a, const std::string& b);

bool can_be_plain(Type form);
bool is_plain(const RawValue& part, Type form);

// The plain part that converts to `value`.
RawValue plain_part(Datum value, Type form);

// For people: the value itself, or a JSON array of several.
std::string key_text(std::string_view key, bool ascii_only);

}  // namespace pgsink
