#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "values/ascii.h"

// Names as people type them.
namespace pgsink {

using Choices = std::span<const std::string_view>;

using ascii::trim;

// [A-Za-z_][A-Za-z0-9_]*
bool is_identifier(std::string_view text);

// Ignores ASCII case and surrounding blanks.
std::optional<size_t> find_choice(std::string_view word, Choices choices);

// true, yes, on and 1, or their opposites, in any case.
std::optional<bool> parse_switch(std::string_view word);

// The choice within a few typing mistakes of `word`, if there is one.
std::optional<std::string_view> nearest(std::string_view word, Choices choices);

// Goes further than nearest(): also a choice that has the word among its own, or the other way
// round, however words are joined. "prompt" and "runs.inputPrompt" both resemble "input_prompt".
std::optional<std::string_view> resembling(std::string_view word, Choices choices);

// A hint for a word that is none of the choices: the nearest one, or else all of them.
std::string suggest(std::string_view word, Choices choices);

template <typename Items>
std::vector<std::string_view> names_of(const Items& items) {
  std::vector<std::string_view> names;
  names.reserve(items.size());
  for (const auto& item : items) names.emplace_back(item.name);
  return names;
}

}  // namespace pgsink
