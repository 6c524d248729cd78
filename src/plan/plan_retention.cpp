#include <fmt/core.h>

#include "plan/plan_lookup.h"
#include "plan/table_plan.h"

namespace pgsink {

void plan_retention(const TableScope& scope, TablePlan& plan) {
  const SourceColumn* source = scope.source.find(scope.entry.time_column);
  const auto column = source != nullptr ? column_index(plan, source->name) : std::nullopt;
  if (column && !scope.entry.time_column.empty()) plan.time_column = plan.columns[*column].name;

  const std::optional<Age>& own = scope.own.rules.retain;
  const Age age = own.value_or(scope.config.defaults.retain.value_or(kForever));
  if (age == kForever) return;
  const std::string advice = fmt::format(
      "Set time_column for \"{}\" in the config, or give it retain: forever.", scope.source.name);
  if (scope.entry.time_column.empty()) {
    scope.report(own ? Severity::Error : Severity::Info,
                 "has no time column, so retain removes none of its rows", advice);
  } else if (!column) {
    scope.report(
        Severity::Error,
        fmt::format("retain needs the time column \"{}\", which is {}", scope.entry.time_column,
                    source != nullptr ? "not replicated" : "missing"),
        advice);
  } else {
    plan.retain = age;
  }
}

}  // namespace pgsink
