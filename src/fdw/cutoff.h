#pragma once

#include "fdw/sql_query.h"
#include "fdw/table.h"

namespace pgsink::scan {

// Serves ORDER BY … LIMIT n where SQLite's order is only roughly PostgreSQL's, as with times in
// mixed offsets. Any n rows of the result prove that no row beyond the worst of them is needed, so
// this samples likely rows and adds that bound as a filter. False if it found too few.
bool add_cutoff(Filters& filters, Table& table, const ScanRequest& request, QueryRunner& runner);

}  // namespace pgsink::scan
