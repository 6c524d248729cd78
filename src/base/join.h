#pragma once

#include <string>
#include <string_view>

namespace pgsink {

template <typename Range, typename Render>
std::string join(const Range& items, std::string_view separator, Render render) {
  std::string joined;
  bool first = true;
  for (const auto& item : items) {
    if (!first) joined += separator;
    joined += render(item);
    first = false;
  }
  return joined;
}

template <typename Range>
std::string join(const Range& items, std::string_view separator) {
  return join(items, separator, [](const auto& item) { return item; });
}

}  // namespace pgsink
