#include "plan/exclusions.h"

#include <fmt/core.h>

#include <algorithm>

#include "plan/spelling.h"

namespace pgsink {

void ExclusionCheck::allow(const std::vector<std::string_view>& names) {
  allowed_.insert(allowed_.end(), names.begin(), names.end());
}

void ExclusionCheck::allow(const CatalogEntry& entry) {
  allowed_.insert(allowed_.end(), entry.optional.begin(), entry.optional.end());
}

void ExclusionCheck::note_copied(const std::vector<ColumnPlan>& columns) {
  for (const ColumnPlan& column : columns) {
    if (column.origin == ColumnPlan::Origin::Source) copied_.emplace_back(column.source_name);
  }
}

void ExclusionCheck::run(const std::vector<Named>& excluded, const std::string& table,
                         Findings& findings) const {
  for (const Named& named : excluded) {
    const auto is_it = [&](std::string_view name) { return same_name(name, named.name); };
    if (std::ranges::any_of(allowed_, is_it)) continue;
    const std::string absence = named.place.say(fmt::format(
        "{} column \"{}\"", table.empty() ? "no table has a" : "there is no", named.name));
    if (const auto meant = resembling(named.name, copied_)) {
      findings.push_back({Severity::Error, table,
                          fmt::format("{}, and \"{}\" would be copied", absence, *meant),
                          fmt::format("Did you mean \"{}\"? If not, remove the name.", *meant)});
    } else {
      findings.push_back({Severity::Warning, table, absence,
                          "Check the name. A column that gets it later will be left out."});
    }
  }
}

}  // namespace pgsink
