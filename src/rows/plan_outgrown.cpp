#include "rows/plan_outgrown.h"

#include <algorithm>

#include "values/column_values.h"

namespace pgsink {

void require_plan_fits(const TablePlan& plan, size_t column, Type form, const RawValue& value) {
  const ColumnPlan& planned = plan.columns[column];
  const std::optional<RawValue> number = is_time(form) ? number_in(value) : std::nullopt;
  if (number && needs_decision(*number, planned.time_format)) throw PlanOutgrown(plan.name);
  if (planned.may_become.empty()) return;
  const std::optional<Type> needed = type_needed_by(value, form, planned.time_format);
  if (needed && std::ranges::count(planned.may_become, *needed) > 0) throw PlanOutgrown(plan.name);
}

}  // namespace pgsink
