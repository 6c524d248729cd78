#include "fdw/json_field.h"

#include <algorithm>
#include <cstring>

#include "fdw/like.h"
#include "fdw/operations.h"
#include "values/ascii.h"
#include "values/jsonb.h"
#include "values/text.h"

namespace pgsink::scan {
namespace {

// JSON can spell these only as themselves or with \u, and never has them between its values.
bool is_word_byte(char c) {
  const char lower = ascii::lower(c);
  return (lower >= 'a' && lower <= 'z') || ascii::is_digit(c) || c == '.' || (c & 0x80) != 0;
}

// 1.2e3 is printed as 1200.
bool may_have_exponent(std::string_view json) {
  for (const char letter : {'e', 'E'}) {
    for (size_t at = json.find(letter, 1); at < json.size(); at = json.find(letter, at + 1)) {
      if (!ascii::is_digit(json[at - 1])) continue;
      const size_t end = json.find_first_not_of("+-0123456789", at + 1);
      if (end >= json.size() || (!is_word_byte(json[end]) && json[end] != '"')) return true;
    }
  }
  return false;
}

}  // namespace

JsonField::JsonField(const char* path) {
  for (; path[0] != '\0'; path += std::strlen(path) + 1) {
    steps_.push_back(path[0] == SCAN_STEP_KEY ? Step{path + 1} : Step{"", std::stoi(path + 1)});
  }
}

std::optional<std::string_view> JsonField::text_in(Datum jsonb, std::string& printed) const {
  std::optional<JsonbValue> value = JsonbValue::root(jsonb);
  for (const Step& step : steps_) {
    value = step.index ? value->element(*step.index) : value->member(step.key);
    if (!value) return std::nullopt;
  }
  if (value->kind() == JsonNode::Kind::Null) return std::nullopt;
  if (value->kind() == JsonNode::Kind::String) return value->bytes();
  value->print(printed);
  return printed;
}

std::string_view JsonField::last_key() const {
  const auto last =
      std::find_if(steps_.rbegin(), steps_.rend(), [](const Step& step) { return !step.index; });
  return last == steps_.rend() ? std::string_view() : last->key;
}

// A repair puts U+FFFD where the stored text has none.
JsonHint::JsonHint(std::string_view text) {
  if (text.find(kReplacement) != std::string_view::npos) return;
  for (const char* at = text.begin(); at != text.end();) {
    const char* start = std::find_if(at, text.end(), is_word_byte);
    at = std::find_if_not(start, text.end(), is_word_byte);
    if (at - start > std::ssize(word_)) word_.assign(start, at);
  }
  may_be_number_ = word_.find_first_not_of(".0123456789") == std::string::npos;
}

bool JsonHint::rules_out(std::string_view json) const {
  constexpr size_t kAbsent = std::string_view::npos;
  return find_literal(json, word_) == kAbsent && find_literal(json, "\\u") == kAbsent &&
         !(may_be_number_ && may_have_exponent(json));
}

}  // namespace pgsink::scan
