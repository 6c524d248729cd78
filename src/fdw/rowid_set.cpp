#include "fdw/rowid_set.h"

#include <algorithm>

namespace pgsink::scan {
namespace {

constexpr uint64_t kJoinedGap = 3;

// Rowids span all 64 bits, so their distances need all 64 too.
uint64_t distance(int64_t from, int64_t to) {
  return static_cast<uint64_t>(to) - static_cast<uint64_t>(from);
}

}  // namespace

RowidSet::RowidSet(int64_t first, int64_t last) {
  if (first <= last) ranges_.push_back({first, last});
}

RowidSet RowidSet::of(std::vector<int64_t> rowids) {
  std::sort(rowids.begin(), rowids.end());
  RowidSet set;
  for (const int64_t rowid : rowids) {
    if (!set.empty() && distance(set.ranges_.back().last, rowid) <= kJoinedGap) {
      set.ranges_.back().last = rowid;
    } else {
      set.ranges_.push_back({rowid, rowid});
    }
  }
  return set;
}

double RowidSet::size() const {
  double size = 0;
  for (const auto& [first, last] : ranges_) size += static_cast<double>(distance(first, last)) + 1;
  return size;
}

bool RowidSet::has_more_than(uint64_t count) const {
  for (const auto& [first, last] : ranges_) {
    if (distance(first, last) >= count) return true;
    count -= distance(first, last) + 1;
  }
  return false;
}

RowidSet RowidSet::intersect(const RowidSet& other) const {
  RowidSet both;
  auto ours = ranges_.begin();
  auto theirs = other.ranges_.begin();
  while (ours != ranges_.end() && theirs != other.ranges_.end()) {
    const RowidRange common{std::max(ours->first, theirs->first),
                            std::min(ours->last, theirs->last)};
    if (common.first <= common.last) both.ranges_.push_back(common);
    ++(ours->last < theirs->last ? ours : theirs);
  }
  return both;
}

const RowidRange& RowidSet::next(bool descending) const {
  return descending ? ranges_.back() : ranges_.front();
}

void RowidSet::advance_past(int64_t rowid, bool descending) {
  if (descending && rowid == ranges_.back().first) {
    ranges_.pop_back();
  } else if (descending) {
    ranges_.back().last = rowid - 1;
  } else if (rowid == ranges_.front().last) {
    ranges_.pop_front();
  } else {
    ranges_.front().first = rowid + 1;
  }
}

RowidSet RowidSet::take(uint64_t count, bool descending) {
  RowidSet taken;
  while (count > 0 && !empty()) {
    const auto [first, last] = next(descending);
    const uint64_t reach = std::min(distance(first, last), count - 1);
    count -= reach + 1;
    if (descending) {
      taken.ranges_.push_front({static_cast<int64_t>(static_cast<uint64_t>(last) - reach), last});
      advance_past(taken.ranges_.front().first, descending);
    } else {
      taken.ranges_.push_back({first, static_cast<int64_t>(static_cast<uint64_t>(first) + reach)});
      advance_past(taken.ranges_.back().last, descending);
    }
  }
  return taken;
}

}  // namespace pgsink::scan
