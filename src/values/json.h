#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace pgsink {

// PostgreSQL walks JSON recursively, and so do we.
inline constexpr size_t kJsonDepth = 1000;
// About what jsonb_in() can hold in one array; it also bounds our memory.
inline constexpr size_t kJsonValues = size_t{1} << 24;

// A document is its values in the order written. An object's children are key, value, key, value.
struct JsonNode {
  enum class Kind : uint8_t { String, Number, False, True, Null, Array, Object };

  Kind kind = Kind::Null;
  uint32_t span = 1;      // this node and all below it
  std::string_view text;  // a string without its escapes, or a number as written
};

// Parses by the rules of jsonb. The parser is the thread's own, so one document lives at a time.
class JsonDocument {
 public:
  enum class Status { Parsed, Invalid, TooComplex };

  // `text` is clean text without \u0000.
  explicit JsonDocument(std::string_view text);
  ~JsonDocument();
  JsonDocument(const JsonDocument&) = delete;
  JsonDocument& operator=(const JsonDocument&) = delete;

  Status status() const { return status_; }
  std::span<const JsonNode> nodes() const { return nodes_; }

 private:
  Status status_;
  std::span<const JsonNode> nodes_;
};

}  // namespace pgsink
