#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pgsink {

// A piece of a value that may hold ${…}.
struct Piece {
  enum class Form { Text, Now, Table, Instance, Env, Row };

  Form form = Form::Text;
  std::string text;  // Text: itself. Env, Row: the name.
};

// Throws on a placeholder that is unknown or not closed. "${$}" stands for a "$".
std::vector<Piece> parse_placeholders(std::string_view value);

// Throws if the variable is unset, or is not UTF-8.
std::string environment_value(const std::string& name);

// A connection string or a path, with each ${env:…} filled in. No error repeats any of `value`
// but a variable's name.
std::string expand_dsn(std::string_view value);

// A value that expands to exactly `text`.
std::string escape_placeholders(std::string_view text);

// An extra field's value with each ${env:…} filled in, and its other placeholders as they were.
std::string expand_extra(std::string_view value);

}  // namespace pgsink
