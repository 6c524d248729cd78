#pragma once

#include <cstdint>
#include <initializer_list>

namespace pgsink {

// What a pass found and did in one table.
struct Tally {
  int64_t source_rows = 0;  // read, and selected by the filters
  int64_t missing = 0;
  int64_t different = 0;
  int64_t extra = 0;
  int64_t written = 0;
  int64_t quarantined = 0;  // refused rows whose entry is new or has changed
  int64_t repaired = 0;     // repaired rows whose entry is new or has changed

  Tally& operator+=(const Tally& other) {
    for (const auto count : {&Tally::source_rows, &Tally::missing, &Tally::different, &Tally::extra,
                             &Tally::written, &Tally::quarantined, &Tally::repaired}) {
      this->*count += other.*count;
    }
    return *this;
  }
};

}  // namespace pgsink
