#include "sink/adapt.h"

#include <fmt/core.h>

#include <algorithm>

#include "plan/plan_lookup.h"
#include "sink/constraints.h"

namespace pgsink {

std::vector<uint32_t> adapt_batch(const TargetTable& table, Batch& batch) {
  const TablePlan& plan = table.plan();
  std::vector<size_t> columns;
  for (size_t column = 0; column < plan.columns.size(); ++column) {
    if (table.type(column).needs_adapting()) columns.push_back(column);
  }
  std::vector<uint32_t> rejected;
  if (columns.empty()) return rejected;
  // A row that is refused for a value still needs its key.
  std::stable_partition(columns.begin(), columns.end(),
                        [&](size_t column) { return is_key(plan, column); });

  table.relation().as_role([&] { store().expect_adapting(table, batch.rows); });

  size_t row = 0;
  size_t at_column = 0;
  const auto adapt_rest = [&] {
    for (; row < batch.facts.size(); ++row) {
      const RowFacts& facts = batch.facts[row];
      for (const size_t column : columns) {
        const RowView values = batch.rows[row];
        const bool unused = facts.outcome == Outcome::Refused ||
                            (facts.presence != Presence::Selected && values.is_null(column));
        if (facts.key_refused || (unused && !is_key(plan, column))) continue;
        at_column = column;
        const Datum adapted =
            table.type(column).adapt(values.values[column], values.nulls[column], batch.rows.arena);
        batch.rows.set(row, column, adapted, values.nulls[column]);
      }
    }
  };
  while (row < batch.facts.size()) {
    try {
      store().subtransaction([&] { table.relation().as_role(adapt_rest); });
    } catch (const StoreError& error) {
      if (!is_fault_of_row(table, error)) throw;
      if (batch.facts[row].outcome != Outcome::Refused)
        rejected.push_back(static_cast<uint32_t>(row));
      RowFacts& facts = batch.facts[row++];
      facts.note(Outcome::Refused,
                 fmt::format("column {}: {}", plan.columns[at_column].name, error.message),
                 batch.rows.arena);
      facts.key_refused = is_key(plan, at_column);
    }
  }
  return rejected;
}

}  // namespace pgsink
