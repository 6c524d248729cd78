#include "plan/placeholders.h"

#include <fmt/core.h>

#include <array>
#include <cstdlib>

#include "base/error.h"
#include "plan/source_schema.h"
#include "plan/spelling.h"
#include "values/text.h"

namespace pgsink {
namespace {

// Text, then perhaps one placeholder.
struct Stretch {
  std::string_view text;
  std::optional<std::string_view> inside;
};

std::vector<Stretch> split(std::string_view value) {
  std::vector<Stretch> stretches;
  while (!value.empty()) {
    const size_t open = value.find("${");
    const size_t close = value.find('}', open);
    if (close == std::string_view::npos) {
      stretches.push_back({value});
      break;
    }
    stretches.push_back({value.substr(0, open), value.substr(open + 2, close - open - 2)});
    value.remove_prefix(close + 1);
  }
  return stretches;
}

std::optional<std::string> after(std::string_view prefix, std::string_view inside) {
  inside = trim(inside);
  if (!same_name(inside.substr(0, prefix.size()), prefix)) return std::nullopt;
  return std::string(trim(inside.substr(prefix.size())));
}

std::optional<std::string> variable_name(std::string_view inside) {
  auto name = after("env:", inside);
  if (name && !is_identifier(*name)) {
    throw Error(sqlstate::kInvalidParameter, "${env:...} does not hold the name of a variable",
                "Use letters, digits and underscores. There is no fallback value.");
  }
  return name;
}

Piece parse_placeholder(std::string_view inside) {
  static constexpr std::array<std::string_view, 5> kNames = {"now", "table", "source.instance",
                                                             "env:NAME", "row.column"};
  static constexpr std::array kForms = {Piece::Form::Now, Piece::Form::Table,
                                        Piece::Form::Instance};

  if (trim(inside) == "$") return {Piece::Form::Text, "$"};
  if (const auto name = variable_name(inside)) return {Piece::Form::Env, *name};
  if (const auto name = after("row.", inside); name && !name->empty())
    return {Piece::Form::Row, *name};
  if (const auto index = find_choice(inside, Choices(kNames).first(kForms.size()))) {
    return {kForms.at(*index)};
  }
  throw Error(sqlstate::kInvalidParameter, fmt::format("unknown placeholder ${{{}}}", inside),
              suggest(inside, kNames));
}

}  // namespace

std::vector<Piece> parse_placeholders(std::string_view value) {
  std::vector<Piece> pieces;
  for (const auto& [text, inside] : split(value)) {
    if (text.find("${") != std::string_view::npos) {
      throw Error(sqlstate::kInvalidParameter, "a ${ is never closed",
                  "Add the }, or write ${$}{ for the two characters themselves.");
    }
    if (!text.empty()) pieces.push_back({Piece::Form::Text, std::string(text)});
    if (inside) pieces.push_back(parse_placeholder(*inside));
  }
  return pieces;
}

std::string environment_value(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) {
    throw Error(sqlstate::kInvalidParameter,
                fmt::format("the environment variable {} is not set", name),
                "Set it. The pgsink command reads its own environment; SQL reads the server's.");
  }
  if (!is_clean_text(value)) {
    throw Error(sqlstate::kInvalidParameter,
                fmt::format("the environment variable {} is not valid UTF-8", name),
                "Give it a value in UTF-8.");
  }
  return value;
}

std::string expand_dsn(std::string_view value) {
  std::string expanded;
  for (const auto& [text, inside] : split(value)) {
    expanded += text;
    if (!inside) continue;
    const auto name = variable_name(*inside);
    if (!name && trim(*inside) != "$") {
      throw Error(sqlstate::kInvalidParameter, "holds a placeholder that is not ${env:NAME}",
                  "Only environment variables can stand here.");
    }
    expanded += name ? environment_value(*name) : "$";
  }
  return expanded;
}

std::string escape_placeholders(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped += c == '$' ? std::string("${$}") : std::string(1, c);
  return escaped;
}

std::string expand_extra(std::string_view value) {
  if (value.find("${") == std::string_view::npos) return std::string(value);
  std::string expanded;
  for (const auto& [text, inside] : split(value)) {
    // Escaped too, or a "$" here and a "{" from the variable would form a placeholder.
    expanded += escape_placeholders(text);
    if (!inside) continue;
    const auto name = variable_name(*inside);
    expanded +=
        name ? escape_placeholders(environment_value(*name)) : fmt::format("${{{}}}", *inside);
  }
  return expanded;
}

}  // namespace pgsink
