#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "values/datum.h"

namespace pgsink::scan {

// The values of an expression such as date_trunc(), which stays the same over a stretch of time.
class PeriodCache {
 public:
  struct Period {
    int64_t first = 1;
    int64_t last = 0;
    Datum value = 0;
  };
  using Finder = std::function<Period(int64_t time)>;

  explicit PeriodCache(Finder find) : find_(std::move(find)) {}

  // Rows mostly come in the order of their times.
  Datum value_at(int64_t time) {
    if (time < latest_.first || time > latest_.last) latest_ = period_of(time);
    return latest_.value;
  }

  // The session's time zone may have changed.
  void clear();

 private:
  Period period_of(int64_t time);

  Finder find_;
  Period latest_;
  std::map<int64_t, Period> by_last_;
};

}  // namespace pgsink::scan
