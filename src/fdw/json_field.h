#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "values/datum.h"

namespace pgsink::scan {

// What a chain of -> that ends in ->> takes from a jsonb value.
class JsonField {
 public:
  // operations.h describes the path.
  explicit JsonField(const char* path);

  // Nothing for NULL. The text lies in the value, or else in `printed`.
  std::optional<std::string_view> text_in(Datum jsonb, std::string& printed) const;

  // The last key of the path; empty if it has none.
  std::string_view last_key() const;

 private:
  struct Step {
    std::string key;
    std::optional<int> index;
  };

  std::vector<Step> steps_;
};

// Rules out stored JSON without parsing it: a key or a field can hold a word only if the JSON does.
class JsonHint {
 public:
  // From the longest word of a text that a key or a field has in it.
  explicit JsonHint(std::string_view text);

  bool rules_out(std::string_view json) const;

 private:
  std::string word_;
  bool may_be_number_ = false;
};

}  // namespace pgsink::scan
