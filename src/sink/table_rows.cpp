#include "sink/table_rows.h"

#include <fmt/core.h>

namespace pgsink {

void require_all_written(const TargetTable& table, uint64_t missed) {
  if (missed == 0) return;
  throw Error(sqlstate::kNotInPrerequisiteState,
              fmt::format("a write to {} did not reach its row", table.relation().name),
              "Let the table's triggers, rules and row security policies pass every row that the "
              "server's owner writes, then run the pass again.");
}

}  // namespace pgsink
