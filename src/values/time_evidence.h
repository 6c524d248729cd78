#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "values/time_format.h"

namespace pgsink {

// Works out the unit and epoch of a column's times from the sizes of its numbers.
class TimeEvidence {
 public:
  void add(const RawValue& number);

  // Undecided without a telling number. `likely` settles a doubt, if the numbers allow it.
  TimeFormat format(std::optional<TimeUnit> likely) const;

  // Numbers that are a recent time in some unit, and those that are not.
  int64_t recent() const;
  int64_t others() const { return telling_ + silent_ - recent(); }

 private:
  // The numbers that lie before 2103 in one Unix unit, and beyond that in the next coarser one.
  struct Counts {
    int64_t recent = 0;
    int64_t older = 0;
    int64_t near_1970 = 0;  // or far-fetched in the coarser unit; seconds have none
  };

  void add_unix(double number);
  TimeFormat unix_format() const;

  std::array<Counts, 4> unix_{};
  int64_t silent_ = 0;
  int64_t telling_ = 0;
  int64_t julian_ = 0;
  int64_t modern_julian_ = 0;
  int64_t date_digits_ = 0;
  int64_t dotnet_ = 0;
  int64_t webkit_ = 0;
};

}  // namespace pgsink
