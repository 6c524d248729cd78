#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/arena.h"
#include "values/datum.h"
#include "values/json.h"

namespace pgsink {

// The bytes that jsonb_in() builds for the document. Nothing if it is too large for jsonb.
std::optional<Datum> jsonb_datum(std::span<const JsonNode> nodes, Arena& arena);

// A value within a jsonb Datum, which it points into.
class JsonbValue {
 public:
  static JsonbValue root(Datum jsonb);

  JsonNode::Kind kind() const { return kind_; }
  std::string_view bytes() const { return bytes_; }  // A string's are its text.

  // As the operator ->, which counts a negative index from the end, and takes a scalar for an array
  // of one.
  std::optional<JsonbValue> member(std::string_view key) const;
  std::optional<JsonbValue> element(int64_t index) const;

  // Appends what PostgreSQL prints.
  void print(std::string& text) const;

 private:
  class Children;

  JsonbValue(JsonNode::Kind kind, std::string_view bytes);

  size_t count() const;

  JsonNode::Kind kind_;
  std::string_view bytes_;
};

}  // namespace pgsink
