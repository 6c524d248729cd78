#include "fdw/period_cache.h"

namespace pgsink::scan {
namespace {

constexpr size_t kMostPeriods = 16'384;

}  // namespace

void PeriodCache::clear() {
  latest_ = {};
  by_last_.clear();
}

PeriodCache::Period PeriodCache::period_of(int64_t time) {
  const auto known = by_last_.lower_bound(time);
  if (known != by_last_.end() && known->second.first <= time) return known->second;
  if (by_last_.size() == kMostPeriods) by_last_.clear();
  const Period period = find_(time);
  return by_last_[period.last] = period;
}

}  // namespace pgsink::scan
