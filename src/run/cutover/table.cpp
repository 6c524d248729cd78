#include "run/cutover/table.h"

#include <algorithm>

#include "base/quote.h"

namespace pgsink::cutover {

const Relation::Column* Table::column(const std::string& source_name) const {
  const auto planned = std::ranges::find_if(plan.columns, [&](const ColumnPlan& other) {
    return other.origin == ColumnPlan::Origin::Source && same_name(other.source_name, source_name);
  });
  return planned == plan.columns.end() ? nullptr : steps.relation().column(planned->name);
}

std::optional<std::vector<std::string>> Table::names(
    const std::vector<std::string>& source_names) const {
  std::vector<std::string> quoted;
  for (const std::string& source_name : source_names) {
    const Relation::Column* found = column(source_name);
    if (found == nullptr) return std::nullopt;
    quoted.push_back(quote_name(found->name));
  }
  return quoted;
}

}  // namespace pgsink::cutover
