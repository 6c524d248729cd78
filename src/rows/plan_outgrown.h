#pragma once

#include <string>

#include "base/error.h"
#include "plan/plan.h"

namespace pgsink {

// A row needs a wider column, another key or a decision on a time format. The pass must be undone,
// and run again with a plan that fits all of the table's values.
class PlanOutgrown : public Error {
 public:
  explicit PlanOutgrown(const std::string& target_table)
      : Error(sqlstate::kSerializationFailure,
              "the values of table \"" + target_table + "\" keep changing its column types",
              "Run the pass again, or name the types under \"types\" in the config."),
        table(target_table) {}

  std::string table;
};

// For a value that did not convert cleanly to `form`. Throws if another plan would take it.
void require_plan_fits(const TablePlan& plan, size_t column, Type form, const RawValue& value);

}  // namespace pgsink
