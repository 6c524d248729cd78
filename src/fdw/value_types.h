#pragma once

#include "fdw/request.h"
#include "plan/plan.h"
#include "source/sqlite/snapshot.h"

// For kind sqlite, a foreign table's types and time formats follow a sample of the values.
namespace pgsink::scan {

void fit_import_plan(Snapshot& snapshot, const SourceSchema& schema, ImportPlan& plan);

// Whether a time column has no option that gives its format: it had no number when it was imported,
// or was declared by hand.
bool lacks_time_formats(const ScanRequest& request);
void infer_time_formats(Snapshot& snapshot, ScanRequest& request);

}  // namespace pgsink::scan
