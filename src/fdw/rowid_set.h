#pragma once

#include <cstdint>
#include <deque>
#include <vector>

namespace pgsink::scan {

// Both ends are included.
struct RowidRange {
  int64_t first = 0;
  int64_t last = 0;
};

// Where a scan has yet to look. Every row in it is still tested, so it may hold too much.
class RowidSet {
 public:
  RowidSet() = default;
  RowidSet(int64_t first, int64_t last);

  // In any order, with repeats. Near neighbours are joined: stepping over a row beats seeking.
  static RowidSet of(std::vector<int64_t> rowids);

  bool empty() const { return ranges_.empty(); }
  double size() const;
  bool has_more_than(uint64_t count) const;

  RowidSet intersect(const RowidSet& other) const;

  // The range at the end where a scan in that direction starts.
  const RowidRange& next(bool descending) const;

  // Removes the rowids of next() up to and including `rowid`.
  void advance_past(int64_t rowid, bool descending);

  // Removes and returns the first `count` rowids in that direction.
  RowidSet take(uint64_t count, bool descending);

 private:
  std::deque<RowidRange> ranges_;  // ascending and apart
};

}  // namespace pgsink::scan
