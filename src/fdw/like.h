#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pgsink::scan {

// As text.find(literal, from), but faster.
size_t find_literal(std::string_view text, std::string_view literal, size_t from = 0);

// PostgreSQL's LIKE over UTF-8, under a deterministic collation. Only a pattern with _ needs the
// text to be valid.
class LikePattern {
 public:
  // Throws where the pattern ends in a lone backslash.
  explicit LikePattern(std::string_view pattern);

  bool matches(std::string_view text) const;

  // What every match starts with.
  std::string_view prefix() const { return parts_.front().literal_start(); }

 private:
  // What stands between two %. A NUL, which no text holds, stands for _.
  struct Part {
    std::string bytes;
    size_t characters = 0;

    std::string_view literal_start() const;
    size_t match_at(std::string_view text, size_t start) const;
    size_t find_from(std::string_view text, size_t start) const;
  };

  std::vector<Part> parts_;
};

}  // namespace pgsink::scan
