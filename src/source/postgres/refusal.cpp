#include "source/postgres/refusal.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "values/convert.h"

namespace pgsink::postgres {

bool is_refusal(const Error& error) {
  // Bad data, a constraint, a limit, and what a trigger raises.
  return std::ranges::any_of(std::initializer_list<std::string_view>{"22", "23", "54", "P0"},
                             [&](auto kind) { return error.sqlstate.starts_with(kind); });
}

Error refusal(const CapturedTable& captured, const std::string& which, const Error& cause) {
  return {cause.sqlstate,
          fmt::format("table \"{}\" refused {}: {}", captured.plan.name, which, cause.message),
          "Make the target take it, and the capture goes on from there. If the source has changed "
          "the row since, pgsink_backfill skips ahead.",
          cause.detail};
}

std::string describe_row(const CapturedTable& captured, const Cells& cells) {
  if (captured.is_keyless()) return "a row";
  const std::vector<std::string>& key = captured.source.key;
  return fmt::format("the row ({}) = ({})", join(key, ", "), join(key, ", ", [&](const auto& name) {
                       return describe(RawValue::of_text(cells[captured.cell_of(name)].bytes));
                     }));
}

}  // namespace pgsink::postgres
