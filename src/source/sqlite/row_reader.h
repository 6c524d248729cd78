#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "rows/chores.h"
#include "rows/row_builder.h"
#include "source/sqlite/source_rows.h"
#include "source/sqlite/survey.h"

namespace pgsink {

// Which rows to read, and what is known of them beforehand.
struct Selection {
  // These rows, or else the range. One that is not found is reported as gone.
  std::optional<std::vector<Locator>> locators;
  RowidSpan range;
  std::optional<std::chrono::steady_clock::time_point> stop_at;

  // The target holds no row at all, or none whose key, which is its rowid, is higher than this.
  bool all_absent = false;
  std::optional<int64_t> absent_above;
  bool likely_new = false;  // the rows of the range

  // Odd keys can be checked for collisions only when the whole table is read.
  bool takes_odd_keys = false;

  bool cuts_blocks = false;
  bool describes_all = false;
  // To the consumer's thread. A row whose JSON then needs repair is applied twice.
  bool may_leave_json = false;
  // If not, the reader stays close, since what it has read by `stop_at` must still be written.
  bool consumer_is_fast = true;

  // Rows that are already in the target with these hashes are passed over.
  const RowHashes* unchanged = nullptr;
  RowHashes* seen = nullptr;
};

struct ReadSummary {
  std::optional<int64_t> highest_cursor;
  std::optional<int64_t> stopped_after;  // the last rowid read, if time ran out
  bool met_odd_key = false;
};

// Reads and converts the selection, by way of read_ahead(). Neither `consume` nor a chore may touch
// the snapshot.
ReadSummary read_rows(Snapshot& snapshot, const RowShape& shape, const Selection& selection,
                      const std::function<void(Batch&)>& consume, Chores* chores = nullptr);

}  // namespace pgsink
