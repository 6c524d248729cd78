// Looking by the table's class: cheap, and blind to writes that move no cursor.
#include <algorithm>

#include "plan/plan_lookup.h"
#include "rows/key.h"
#include "sink/table_contents.h"
#include "source/sqlite/table_pass.h"
#include "values/ascii.h"

namespace pgsink {
namespace {

constexpr int64_t kRecentRows = 256;
constexpr int64_t kPartsOfScan = 4;
constexpr int64_t kSliceRows = 2000;
constexpr size_t kMostParentKeys = 5000;
// Beyond this many new rows, one question to the target saves looking each of them up, and making
// their blocks is cheaper than listing each for a recheck.
constexpr uint64_t kManyNewRows = 100;
// Beyond this many, even a survey of the whole table is.
constexpr uint64_t kMostRowsToList = 20'000;

}  // namespace

std::vector<ReadJob> TablePass::prepare_scans(bool only_recent) {
  if (plan_.table_class != TableClass::Mutable || must_sweep_ || !state_.last_rowid ||
      !state_.watermark) {
    return {};
  }
  const int64_t overlap = plan_.cursor_is_time ? context_.target.settings().overlap.count() : 0;
  const int64_t since = *state_.watermark - overlap;
  const auto scan = [&](RowidSpan rowids) -> ReadJob {
    return [this, &keys = scanned_keys_.emplace_back(), rowids, since](Snapshot& snapshot) {
      keys = keys_moved_since(snapshot, plan_, rowids, since);
    };
  };
  const int64_t last = *state_.last_rowid;
  if (last <= kRecentRows) return {scan({std::nullopt, last})};
  if (only_recent) return {scan({last - kRecentRows + 1, last})};
  // In parts, which two threads can share evenly.
  const int64_t part = last / kPartsOfScan;
  std::vector<ReadJob> scans = {scan({std::nullopt, part})};
  for (int64_t n = 1; n < kPartsOfScan; ++n) {
    scans.push_back(scan({n * part + 1, n + 1 < kPartsOfScan ? (n + 1) * part : last}));
  }
  return scans;
}

// Returns false where only a survey can tell what has changed.
bool TablePass::select(const Hints& hints) {
  const Depth depth = context_.request.depth;
  const bool only_recent = depth == Depth::Recent || hints.survey_is_older;
  if (state_.odd_keys || plan_.source.rowid_name.empty()) return only_recent && !state_.odd_keys;
  if (!rowid_position_holds()) return false;
  const bool cuts_blocks = may_cut_blocks(hints);
  if (!trusted_ && !cuts_blocks && new_rowids() > kMostRowsToList) return false;
  if (plan_.table_class == TableClass::Snapshot && !only_recent) return false;
  holds_watermark_ = depth == Depth::Recent && plan_.table_class == TableClass::Mutable;

  std::optional<std::vector<std::string>> keys = selected_keys(hints);
  if (!keys && !only_recent) return false;
  RowHashes seen;
  Selection selection;
  if (hints.recent_rows != nullptr && !trusted_)
    selection = {.unchanged = hints.recent_rows, .seen = &seen};
  if (keys) read_keys(*keys, selection);

  const int64_t missing_before = applier_.tally.missing;
  read_new_rows(cuts_blocks);
  if (hints.recent_rows != nullptr) *hints.recent_rows = std::move(seen);
  moved_keys_ = std::move(keys);
  // Such a table is refreshed by deleting its rows and inserting them under new keys.
  const bool may_hold_duplicates = plan_.deletes == Deletes::Mirror &&
                                   plan_.table_class == TableClass::OpenRow &&
                                   applier_.tally.missing > missing_before;
  return !may_hold_duplicates;
}

// Only AUTOINCREMENT rowids are never reused, and kept by a VACUUM.
bool TablePass::rowid_position_holds() const {
  if (!state_.last_rowid || plan_.source.autoincrement) return true;
  const std::optional<RowPosition> row =
      top_ && top_->rowid == state_.last_rowid
          ? top_
          : row_from_top(context_.snapshot, plan_, state_.last_rowid);
  return row && row->rowid == state_.last_rowid && row->key == state_.last_key;
}

// The old rows that the class selects; nothing if it cannot tell.
std::optional<std::vector<std::string>> TablePass::selected_keys(const Hints& hints) const {
  std::vector<std::string> keys;
  if (!state_.last_rowid) return keys;
  if (plan_.table_class == TableClass::Mutable) {
    if (!state_.watermark) return std::nullopt;
    for (const auto& part : scanned_keys_) keys.insert(keys.end(), part.begin(), part.end());
  }
  if (plan_.table_class == TableClass::OpenRow) {
    // The source would not name the row that has finished since the last pass.
    std::set<std::string> unsettled = now_waiting_;
    const size_t parts = plan_.key.size();
    each_key(table_, WhichRows::Unsettled, [&](RowView row) {
      unsettled.insert(plain_key({row.values + parts, parts}));
    });
    keys.assign(unsettled.begin(), unsettled.end());
  }
  if (plan_.table_class == TableClass::FollowParent) {
    const TablePass* parent = hints.parent;
    if (parent == nullptr || !parent->moved_keys_ ||
        parent->moved_keys_->size() > kMostParentKeys ||
        parent->plan_.key !=
            std::vector{column_index(parent->plan_, plan_.parent.value().parent_column)
                            .value_or(SIZE_MAX)}) {
      return std::nullopt;
    }
    return keys_under_parents(context_.snapshot, plan_, *parent->moved_keys_);
  }
  return keys;
}

uint64_t TablePass::new_rowids() const {
  if (!top_ || top_->rowid <= state_.last_rowid) return 0;
  if (!state_.last_rowid)
    return static_cast<uint64_t>(
        std::max<int64_t>(estimate_rows(context_.snapshot, plan_).value_or(1), 1));
  return static_cast<uint64_t>(top_->rowid) - static_cast<uint64_t>(*state_.last_rowid);
}

// Where there is no block at all, that is what tells a full pass to sweep.
bool TablePass::may_cut_blocks(const Hints& hints) const {
  return !trusted_ && !hints.survey_is_older && !hints.survey_is_under_way &&
         new_rowids() > kManyNewRows && ledger_.has_blocks();
}

void TablePass::read_new_rows(bool cuts_blocks) {
  const uint64_t span = new_rowids();
  if (span == 0) return;
  Selection selection{.likely_new = true, .cuts_blocks = cuts_blocks};
  if (state_.last_rowid) selection.range.first = *state_.last_rowid + 1;
  if (span > kManyNewRows && is_keyed_by_rowid()) {
    selection.absent_above = highest_key(table_);
    selection.all_absent = !selection.absent_above;
  }
  read(selection);
}

// Compares the old rows from `top` down, a bounded number of them, and then starts over.
void TablePass::compare_slice(std::optional<int64_t> top) {
  if (!top) top = stored_state_.last_rowid;
  if (!top) return;
  const auto below = row_from_top(context_.snapshot, plan_, top, kSliceRows);
  read({.range = {below ? std::optional(below->rowid + 1) : std::nullopt, top}});
  if (trusted_) state_.next_slice = below ? std::optional(below->rowid) : std::nullopt;
}

}  // namespace pgsink
