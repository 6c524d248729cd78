#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "source/sqlite/row_reader.h"

namespace pgsink {

// The rows that may differ between the source and the target, going by the blocks that a survey has
// made and the stored ones that they replace.
class Suspects {
 public:
  explicit Suspects(const std::vector<Block>& changed);

  void add_stale(std::string_view entries);
  // A row that is listed for a recheck, with the hash that the survey found.
  void add_listed(const std::string& key, std::optional<uint64_t> hash);

  bool contains(const std::string& key) const;
  // What the new blocks say of one of them.
  std::optional<uint64_t> hash_of(const std::string& key) const { return rows_.at(key).hash; }
  // Deletes come first, to make room in any unique index.
  std::vector<Locator> in_reading_order() const;

 private:
  enum class Stored : uint8_t { Nothing, Same, Other };
  struct Row {
    std::optional<uint64_t> hash;
    Stored stored = Stored::Nothing;
  };

  std::unordered_map<std::string, Row> rows_;
};

}  // namespace pgsink
