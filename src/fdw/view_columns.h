#pragma once

#include "plan/plan.h"
#include "source/sqlite/snapshot.h"

namespace pgsink::scan {

// Takes out of each view's plan the columns that may show what the plans leave out of another table
// or view. A column that the view's own include_columns names stays.
void hide_excluded_in_views(Snapshot& snapshot, const SourceSchema& schema,
                            std::vector<ImportPlan>& plans);

}  // namespace pgsink::scan
