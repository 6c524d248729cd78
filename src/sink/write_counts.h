#pragma once

#include <cstdint>

#include "sink/table.h"

namespace pgsink {

// Sums from PostgreSQL's statistics, which move whenever something is written that could let a
// rejected row in. Reading them costs the same however many rows were rejected.
struct WriteCounts {
  enum class By {
    Reported,     // by any session, which may take ten seconds to report
    ThisSession,  // and not reported yet
  };

  // `watches_own_rows` says that an update or a delete in the table itself may matter.
  static WriteCounts read(const TargetTable& table, bool watches_own_rows, By by);

  uint64_t related = 0;     // in the tables that its constraints involve
  uint64_t everywhere = 0;  // in the database, which is what a trigger can read
};

// Whether another session may have written since then without having reported it.
bool may_have_unreported_writes(Instant since);

}  // namespace pgsink
