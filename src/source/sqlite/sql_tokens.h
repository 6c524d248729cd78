#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pgsink {

// A piece of SQLite's SQL. It points into the text.
struct SqlToken {
  enum class Kind { Word, QuotedName, String, Sign };

  Kind kind;
  std::string_view text;

  // `word` is in lower case.
  bool is(std::string_view word) const;
  std::string unquoted() const;
};

// Leaves out blanks and comments. This is no parser: it only tells a keyword from the same letters
// in a string or a name, for the few facts that no pragma gives.
std::vector<SqlToken> sql_tokens(std::string_view sql);

}  // namespace pgsink
