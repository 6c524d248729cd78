#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

// Ways to name rows of a source.
namespace pgsink {

// Both ends count. An end that is not given is open.
struct RowidSpan {
  std::optional<int64_t> first;
  std::optional<int64_t> last;

  int64_t lowest() const { return first.value_or(std::numeric_limits<int64_t>::min()); }
  int64_t highest() const { return last.value_or(std::numeric_limits<int64_t>::max()); }
  bool covers(int64_t rowid) const { return rowid >= lowest() && rowid <= highest(); }
};

// One row to read again.
struct Locator {
  std::string key;
  std::optional<int64_t> rowid;  // finds it even where its key is odd
  bool collides = false;
  bool likely_new = false;
};

}  // namespace pgsink
