#include "source/sqlite/sql_tokens.h"

#include "values/ascii.h"

namespace pgsink {
namespace {

bool is_word_character(char c) {
  return ascii::is_letter(c) || ascii::is_digit(c) || c == '_' || c == '$' || (c & 0x80) != 0;
}

// What is never closed runs to the end.
size_t length_through(std::string_view sql, std::string_view closing, size_t from) {
  const size_t found = sql.find(closing, from);
  return found == std::string_view::npos ? sql.size() : found + closing.size();
}

size_t quoted_length(std::string_view sql) {
  if (sql[0] == '[') return length_through(sql, "]", 1);
  size_t length = 0;
  // A doubled quote stands for itself.
  while (length < sql.size() && sql[length] == sql[0]) {
    length = length_through(sql, sql.substr(0, 1), length + 1);
  }
  return length;
}

}  // namespace

bool SqlToken::is(std::string_view word) const { return ascii::is_one_of(text, {word}); }

std::string SqlToken::unquoted() const {
  if (kind == Kind::Word || kind == Kind::Sign) return std::string(text);
  std::string plain;
  for (size_t i = 1; i + 1 < text.size(); ++i) {
    plain += text[i];
    if (text[i] == text[0] && text[0] != '[') ++i;
  }
  return plain;
}

std::vector<SqlToken> sql_tokens(std::string_view sql) {
  using Kind = SqlToken::Kind;
  std::vector<SqlToken> tokens;
  while (!sql.empty()) {
    size_t length = 1;
    if (sql.starts_with("--")) {
      length = length_through(sql, "\n", 2);
    } else if (sql.starts_with("/*")) {
      length = length_through(sql, "*/", 2);
    } else if (std::string_view("'\"`[").find(sql[0]) != std::string_view::npos) {
      length = quoted_length(sql);
      tokens.push_back({sql[0] == '\'' ? Kind::String : Kind::QuotedName, sql.substr(0, length)});
    } else if (is_word_character(sql[0])) {
      while (length < sql.size() && is_word_character(sql[length])) ++length;
      tokens.push_back({Kind::Word, sql.substr(0, length)});
    } else if (!ascii::is_space(sql[0])) {
      tokens.push_back({Kind::Sign, sql.substr(0, 1)});
    }
    sql.remove_prefix(length);
  }
  return tokens;
}

}  // namespace pgsink
