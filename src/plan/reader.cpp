#include "plan/reader.h"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "base/limits.h"

namespace pgsink {
namespace {

using Form = YamlNode::Form;

// A mistyped line can turn a piece of a connection string into a key.
std::string_view safe_to_show(std::string_view key) {
  const bool is_plain =
      key.size() <= 2 * limits::kNameBytes && key.find_first_of(":=@") == std::string_view::npos;
  return is_plain ? key : "...";
}

}  // namespace

void Setting::fail(std::string_view problem, std::string_view hint, Severity severity) const {
  findings_->push_back({severity, "", place().say(problem), std::string(hint)});
}

void Setting::require_identifier(std::string_view name,
                                 std::optional<std::string_view> problem) const {
  if (!problem && is_identifier(name)) return;
  fail(fmt::format("the name {}", problem.value_or("is not an identifier")),
       "Choose another, of ASCII letters, digits and underscores, with no digit first.");
}

std::optional<std::string> Setting::text() const {
  if (is(Form::Scalar)) return node_->text;
  fail("needs one value", "Put quotes around text that starts with { or [.");
  return std::nullopt;
}

std::optional<bool> Setting::flag() const {
  const auto value = parse_switch(node_->text);
  if (!value) fail("is neither true nor false", "Write true or false.");
  return value;
}

std::optional<size_t> Setting::choice(std::string_view what, Choices choices) const {
  const auto word = text();
  if (!word) return std::nullopt;
  const auto index = find_choice(*word, choices);
  if (!index) {
    fail(fmt::format("unknown {} \"{}\"", what, safe_to_show(*word)), suggest(*word, choices));
  }
  return index;
}

std::vector<Setting> Setting::items() const {
  if (!is(Form::List)) return {*this};
  std::vector<Setting> members;
  for (const YamlNode& child : node_->children) {
    members.emplace_back(child, *findings_, fmt::format("{}[{}]", path_, members.size()));
  }
  return members;
}

std::vector<Setting> Setting::entries() const {
  if (is(Form::Null)) return {};
  if (!is(Form::Map)) {
    fail("needs keys and values",
         "Write each as key: value, indented, with a blank after the colon.");
    return {};
  }
  std::vector<Setting> members;
  std::map<std::string_view, int> first_lines;
  for (const YamlNode& child : node_->children) {
    Setting member(child, *findings_,
                   fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", safe_to_show(child.key)));
    if (const auto [first, is_new] = first_lines.emplace(child.key, child.line); is_new) {
      members.push_back(std::move(member));
    } else {
      member.fail(fmt::format("repeats the key on line {}", first->second), "Keep one of them.");
    }
  }
  return members;
}

void Setting::fields(const std::vector<Field>& known, Severity if_unknown) const {
  const auto names = names_of(known);
  std::vector<bool> seen(known.size());
  int previous_line = 0;
  for (const Setting& member : entries()) {
    const auto index = find_choice(member.node_->key, names);
    const bool shares_line = std::exchange(previous_line, member.node_->line) == member.node_->line;
    if (!index && shares_line && member.is(Form::Null)) {
      fail("a comma cuts a value short", "Put quotes around the value, or [ ] around a list.");
    } else if (!index) {
      member.fail("unknown key", suggest(member.node_->key, names), if_unknown);
    } else if (seen[*index]) {
      member.fail("repeats a key in another letter case", "Keep one of them.");
    } else {
      seen[*index] = true;
      if (!member.is(Form::Null)) known[*index].read(member);
    }
  }
}

}  // namespace pgsink
