#include "sink/table_rows.h"

#include <fmt/core.h>

namespace pgsink {

Error missed_write(const std::string& table) {
  return {sqlstate::kNotInPrerequisiteState,
          fmt::format("a write to {} did not reach its row", table),
          "Let the table's triggers, rules and row security policies pass every row that the "
          "server's owner writes, then run the pass again."};
}

void require_all_written(const TargetTable& table, uint64_t missed) {
  if (missed > 0) throw missed_write(table.relation().name);
}

}  // namespace pgsink
