#pragma once

#include <functional>
#include <optional>
#include <unordered_set>
#include <vector>

#include "rows/deferred_work.h"
#include "rows/row_builder.h"
#include "source/sqlite/source_rows.h"

namespace pgsink {

// Which rows to read, and what is known of them beforehand.
struct Selection {
  // These rows, or else the range. A key that is not found is reported as gone.
  std::optional<std::vector<Locator>> locators;
  RowidSpan range;
  // Called before each row of the range, on the reader's thread. False ends the read.
  std::function<bool()> goes_on;

  // The target holds no row at all, or none whose key, which is its rowid, is higher than this.
  bool all_absent = false;
  std::optional<int64_t> absent_above;
  bool likely_new = false;  // the rows of the range

  // The hashes of the odd keys that have been read. A row is passed over the second time, as it
  // would seem to collide with itself.
  std::unordered_set<uint64_t>* odd_keys_read = nullptr;
  bool describes_all = false;
  // JSON may be left for the consumer's thread to parse. A row that then needs repair is applied
  // twice.
  bool may_leave_json = false;
  // The reader keeps only a short lead on a slow consumer, since every row that it has read by the
  // deadline must still be written.
  bool consumer_is_fast = true;
};

struct ReadSummary {
  std::optional<int64_t> highest_cursor;
  bool met_odd_key = false;
};

// Reads and converts the selection, by way of read_ahead(). Neither `consume` nor deferred work may
// touch the snapshot.
ReadSummary read_rows(Snapshot& snapshot, const RowShape& shape, const Selection& selection,
                      const std::function<void(Batch&)>& consume, DeferredWork* deferred = nullptr);

}  // namespace pgsink
