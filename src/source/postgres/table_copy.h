#pragma once

#include "sink/table.h"
#include "source/postgres/snapshot.h"
#include "source/request.h"

namespace pgsink::postgres {

// The target holds rows that stand in the way of new ones, as when unique values have swapped.
class Collision : public Error {
 public:
  Collision(const Error& cause, uint32_t table) : Error(cause), oid(table) {}

  uint32_t oid;
};

// Makes the table agree with the snapshot, writing only what differs: a first load if it is empty.
// A dry run only counts.
Tally copy_table(Snapshot& snapshot, const CapturedTable& captured, TargetTable& table,
                 const Target& target, bool dry_run);

// For a dry run on a table that the target does not have.
Tally count_missing(Snapshot& snapshot, const CapturedTable& captured);

}  // namespace pgsink::postgres
