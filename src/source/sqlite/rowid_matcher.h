#pragma once

#include "plan/plan.h"
#include "sink/target.h"
#include "source/sqlite/snapshot.h"

namespace pgsink {

// After a table was rekeyed, gives each of this instance's rows the rowid that its old key has in
// the source. The pass would otherwise delete the row and insert it anew, without the columns that
// only the target has.
void match_rowids(Snapshot& snapshot, const Target& target, const TablePlan& plan);

}  // namespace pgsink
