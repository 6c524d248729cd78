#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/error.h"

// The pieces that the source's binary formats are made of.
namespace pgsink::postgres {

// One value of a row, inside the message that brought it.
struct Cell {
  // Unchanged: an update left this TOAST value alone, so the WAL does not have it.
  enum class Form : char { Null = 'n', Unchanged = 'u', Text = 't', Binary = 'b' };

  Form form = Form::Null;
  std::string_view bytes;

  bool operator==(const Cell&) const = default;
};

using Cells = std::vector<Cell>;

inline bool is_partial(const Cells& cells) {
  return std::ranges::find(cells, Cell::Form::Unchanged, &Cell::form) != cells.end();
}

Error malformed(std::string_view what);

// Reads big-endian fields, and throws rather than pass the end.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(size_t size) {
    if (size > rest_.size()) throw malformed("a message that ends early");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <typename Integer>
  Integer read() {
    uint64_t value = 0;
    for (const char byte : bytes(sizeof(Integer))) value = value << 8 | static_cast<uint8_t>(byte);
    return static_cast<Integer>(value);
  }

  std::string_view terminated() {
    const std::string_view text = bytes(rest_.find('\0'));
    bytes(1);
    return text;
  }

  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

// Splits one message of COPY (FORMAT binary). Returns false for the one that ends the data.
bool parse_copy_row(std::string_view message, Cells& cells);

}  // namespace pgsink::postgres
