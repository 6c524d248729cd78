#include "cli/table_counts.h"

#include <algorithm>

#include "plan/source_schema.h"

namespace pgsink::cli {

Counts read_counts(Way& way, const Job& job) {
  const auto is_wanted = [&](const std::string& table) {
    return !job.tables || std::ranges::any_of(*job.tables, [&](const std::string& name) {
      return same_name(name, table);
    });
  };
  Counts counts;
  for (const Row& row : way.call({"pgsink_table_status_rows", api::table_status_rows}, {})) {
    if (row.at(0) != job.server || !is_wanted(row.at(1))) continue;
    counts[row.at(1)] = {std::stoll(row.at(4)), std::stoll(row.at(5))};
  }
  return counts;
}

}  // namespace pgsink::cli
