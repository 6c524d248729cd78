#pragma once

#include <optional>
#include <string>
#include <vector>

#include "source/sqlite/source_rows.h"

// Cheap questions to the source about which rows are likely to have changed.
namespace pgsink {

struct RowPosition {
  int64_t rowid;
  std::string key;
};

// The row that lies `skipped` rows below the highest one at or under `at_most`.
std::optional<RowPosition> row_from_top(Snapshot& snapshot, const TablePlan& plan,
                                        std::optional<int64_t> at_most = {}, int64_t skipped = 0);

// An upper bound from the rowids at both ends; nothing for a table without them.
std::optional<int64_t> estimate_rows(Snapshot& snapshot, const TablePlan& plan);

// The keys of the rows in `range` whose cursor is at or after `since`. One that cannot be parsed
// is skipped.
std::vector<std::string> keys_moved_since(Snapshot& snapshot, const TablePlan& plan,
                                          const RowidSpan& range, int64_t since);

// The keys of the rows whose parent has one of these one-part keys.
std::vector<std::string> keys_under_parents(Snapshot& snapshot, const TablePlan& plan,
                                            const std::vector<std::string>& parent_keys);

}  // namespace pgsink
