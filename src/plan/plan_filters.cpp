#include <fmt/core.h>

#include <algorithm>

#include "plan/spelling.h"
#include "plan/table_plan.h"
#include "plan/times.h"
#include "values/type.h"

namespace pgsink {
namespace {

using Op = Filter::Op;

Filter::Value plain_value(const YamlNode& scalar, const SourceColumn& column) {
  const Type type = type_for_declaration(column.declared_type);
  const YamlNode::Typed typed = scalar.typed();
  if (const auto flag = parse_switch(scalar.text);
      flag && (type == Type::Bool || std::holds_alternative<bool>(typed))) {
    return static_cast<int64_t>(*flag);
  }
  // Against text, 1.10 must not become 1.1, nor +49 become 49.
  const bool holds_text = type == Type::Text && !column.declared_type.empty();
  if (const auto* integer = std::get_if<int64_t>(&typed)) {
    if (!holds_text || std::to_string(*integer) == scalar.text) return *integer;
  }
  if (const auto* real = std::get_if<double>(&typed); real != nullptr && !holds_text) return *real;
  return scalar.text;
}

bool compares_instants(const TableScope& scope, const FilterRule& rule,
                       const SourceColumn& column) {
  const auto is_empty = [](const YamlNode& value) { return value.text.empty(); };
  return rule.op != Op::Like && !std::ranges::all_of(rule.values, is_empty) &&
         scope.holds_times(column);
}

void add_filter(const TableScope& scope, const FilterRule& rule, std::vector<Filter>& filters) {
  const SourceColumn* column = scope.column(rule.column);
  if (column == nullptr) return;
  Filter filter{.column = column->name,
                .op = rule.op,
                .compares_instants = compares_instants(scope, rule, *column),
                .null_passes = rule.op == Op::Ne || rule.op == Op::NotIn || rule.op == Op::IsNull,
                .time_format = scope.stated_time_format(*column)};
  for (const YamlNode& value : rule.values) {
    if (rule.op == Op::Like) {
      filter.values.emplace_back(value.text);
    } else if (!filter.compares_instants) {
      filter.values.push_back(plain_value(value, *column));
    } else if (const auto instant = parse_date_setting(value.text)) {
      filter.values.emplace_back(*instant);
    } else {
      scope.report(Severity::Error,
                   rule.column.place.say(fmt::format(R"("{}" holds times, and "{}" is not a date)",
                                                     column->name, value.text)),
                   std::string(kDateHint));
    }
  }
  filters.push_back(std::move(filter));
}

void add_window(const TableScope& scope, std::vector<Filter>& filters) {
  const auto& since = scope.config.since;
  const auto& until = scope.config.until;
  if (!since && !until) return;
  const std::string advice =
      fmt::format("To limit it, set time_column for \"{}\" in the config.", scope.source.name);
  if (scope.entry.time_column.empty()) {
    return scope.report(Severity::Info, "has no time column, so since and until do not limit it",
                        advice);
  }
  const SourceColumn* column = find_by_name(scope.source.columns, scope.entry.time_column);
  if (column == nullptr) {
    return scope.report(
        Severity::Error,
        fmt::format("since and until need the missing column \"{}\"", scope.entry.time_column),
        advice);
  }
  const TimeFormat format = scope.stated_time_format(*column);
  if (since) filters.push_back({column->name, Op::Gte, {*since}, true, true, format});
  if (until) filters.push_back({column->name, Op::Lt, {*until}, true, true, format});
}

}  // namespace

std::vector<Filter> plan_filters(const TableScope& scope) {
  std::vector<Filter> filters;
  if (!scope.own.ignore_global_filters) {
    add_window(scope, filters);
    for (const FilterRule& rule : scope.config.defaults.filters) add_filter(scope, rule, filters);
  }
  for (const FilterRule& rule : scope.own.rules.filters) add_filter(scope, rule, filters);
  return filters;
}

}  // namespace pgsink
