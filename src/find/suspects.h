#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "find/survey.h"

namespace pgsink {

// Finds the rows that differ between the blocks that a survey has made and the stored ones that
// they replace.
class Suspects {
 public:
  explicit Suspects(const std::vector<Block>& changed);

  void add_stale(std::string_view entries);

  // Each with the hash that the new blocks give it.
  RowHashes rows() const;

 private:
  enum class Stored : uint8_t { Nothing, Same, Other };
  struct Row {
    std::optional<uint64_t> hash;
    Stored stored = Stored::Nothing;
  };

  std::unordered_map<std::string, Row> rows_;
};

// The order in which to read them: deletes first, to make room in any unique index.
std::vector<std::string> in_reading_order(const RowHashes& suspects);

}  // namespace pgsink
