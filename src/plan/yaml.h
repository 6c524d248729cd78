#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace pgsink {

// A YAML value, with aliases and merge keys resolved.
struct YamlNode {
  enum class Form { Null, Scalar, List, Map };
  using Typed = std::variant<std::monostate, bool, int64_t, double>;

  Form form = Form::Null;
  int line = 1;      // of its key, where it has one
  std::string key;   // in a map, which may repeat one
  std::string text;  // Scalar; valid UTF-8
  bool bare = false;
  std::vector<YamlNode> children;

  // What a bare scalar stands for; monostate for text.
  Typed typed() const;

  // Ignores ASCII case and surrounding blanks.
  bool has_key(std::string_view name) const;
  // The first child that has this key. Null if there is none.
  YamlNode* find(std::string_view name);
};

// Throws on bad syntax, and on input that is too large or deep once its aliases are expanded.
// The error gives a line, and repeats nothing of the text, which may hold a password.
YamlNode read_yaml(std::string_view text);

// In flow style and without comments. Each key keeps its line, so that messages about the copy
// hold for the original.
std::string write_yaml(const YamlNode& root);

}  // namespace pgsink
