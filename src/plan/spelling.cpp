#include "plan/spelling.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/join.h"
#include "plan/source_schema.h"

namespace pgsink {
namespace {

constexpr size_t kLongestCompared = 64;
constexpr size_t kMostChoicesListed = 40;

// Edits from one to the other, where swapping two neighbours counts as one.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::array<std::array<size_t, kLongestCompared + 1>, 3> rows{};
  const auto row = [&](size_t i) -> auto& { return rows[i % rows.size()]; };
  const auto same = [&](size_t i, size_t j) {
    return ascii::lower(a[i - 1]) == ascii::lower(b[j - 1]);
  };
  for (size_t j = 0; j <= b.size(); ++j) row(0)[j] = j;
  for (size_t i = 1; i <= a.size(); ++i) {
    row(i)[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      size_t& best = row(i)[j];
      best = std::min({row(i - 1)[j] + 1, row(i)[j - 1] + 1,
                       row(i - 1)[j - 1] + static_cast<size_t>(!same(i, j))});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) {
        best = std::min(best, row(i - 2)[j - 2] + 1);
      }
    }
  }
  return row(a.size())[b.size()];
}

using Words = std::vector<std::string>;

// "runs.inputPrompt" is runs, input, Prompt.
Words words_of(std::string_view name) {
  Words words(1);
  char previous = 0;
  for (const char c : name) {
    const bool is_joint = !ascii::is_letter(c) && !ascii::is_digit(c) && (c & 0x80) == 0;
    const bool is_hump = ascii::lower(c) != c && previous >= 'a' && previous <= 'z';
    if (is_joint || is_hump) words.emplace_back();
    if (!is_joint) words.back() += c;
    previous = c;
  }
  std::erase(words, "");
  return words;
}

// Whether some words in a row of `whole` spell `part`, with one slip if that is long enough.
bool has_part(const Words& whole, const Words& part) {
  constexpr size_t kShortestPart = 3;  // "id" is in too many names
  constexpr size_t kShortestWithSlip = 5;
  const std::string wanted = join(part, "");
  if (wanted.size() < kShortestPart || wanted.size() >= kLongestCompared) return false;
  const size_t slips = wanted.size() >= kShortestWithSlip ? 1 : 0;
  for (auto first = whole.begin(); first != whole.end(); ++first) {
    std::string run;
    for (const std::string& word : std::span(first, whole.end())) {
      run += word;
      if (run.size() > wanted.size() + slips) break;
      if (run.size() + slips >= wanted.size() && edit_distance(run, wanted) <= slips) return true;
    }
  }
  return false;
}

}  // namespace

bool is_identifier(std::string_view text) {
  const auto is_word = [](char c) { return ascii::is_letter(c) || ascii::is_digit(c) || c == '_'; };
  return !text.empty() && !ascii::is_digit(text.front()) && std::ranges::all_of(text, is_word);
}

std::optional<size_t> find_choice(std::string_view word, Choices choices) {
  for (size_t i = 0; i < choices.size(); ++i) {
    if (same_name(trim(word), choices[i])) return i;
  }
  return std::nullopt;
}

std::optional<bool> parse_switch(std::string_view word) {
  static constexpr std::array<std::string_view, 10> kOffThenOn = {
      "false", "true", "no", "yes", "off", "on", "n", "y", "0", "1"};
  const auto index = find_choice(word, kOffThenOn);
  if (!index) return std::nullopt;
  return *index % 2 == 1;
}

std::optional<std::string_view> nearest(std::string_view word, Choices choices) {
  if (word.size() > kLongestCompared) return std::nullopt;
  std::optional<std::string_view> best;
  size_t too_far = std::clamp<size_t>(word.size() / 3, 1, 3) + 1;
  for (const std::string_view choice : choices) {
    const size_t gap = std::max(word.size(), choice.size()) - std::min(word.size(), choice.size());
    if (choice.size() > kLongestCompared || gap >= too_far) continue;
    if (const size_t distance = edit_distance(word, choice); distance < too_far) {
      too_far = distance;
      best = choice;
    }
  }
  return best;
}

std::optional<std::string_view> resembling(std::string_view word, Choices choices) {
  // One letter is a slip away from every other.
  if (const auto near = word.size() > 1 ? nearest(word, choices) : std::nullopt) return near;
  const Words typed = words_of(word);
  std::optional<std::string_view> longest;
  for (const std::string_view choice : choices) {
    const Words words = words_of(choice);
    if (has_part(words, typed)) return choice;
    if (choice.size() > longest.value_or("").size() && has_part(typed, words)) longest = choice;
  }
  return longest;
}

std::string suggest(std::string_view word, Choices choices) {
  if (const auto meant = nearest(word, choices)) return fmt::format("Did you mean \"{}\"?", *meant);
  if (choices.empty()) return "Remove it.";
  const Choices listed = choices.first(std::min(choices.size(), kMostChoicesListed));
  return fmt::format("Use one of: {}{}.", fmt::join(listed, ", "),
                     listed.size() < choices.size() ? ", and so on" : "");
}

}  // namespace pgsink
