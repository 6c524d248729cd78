#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace pgsink {

struct RepairedJson {
  std::string text;
  const char* problem;  // a static phrase, as in Converted
};

// Mends what common libraries write as JSON although jsonb rejects it: \u0000 and half a surrogate
// pair become U+FFFD, and NaN and the infinities become strings. Nothing if it has none of these.
std::optional<RepairedJson> repair_json(std::string_view json);

}  // namespace pgsink
