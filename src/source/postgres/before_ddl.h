#pragma once

#include <set>

#include "source/postgres/capture.h"
#include "source/postgres/feed.h"

namespace pgsink::postgres {

// The stream does not show where DDL was run. But a change to one of the `blocked` tables that
// still fits its stored definition precedes that table's DDL. This reads ahead from `start`, and
// returns the end of the last such transaction up to which all changes fit `tables`; zero if there
// is none.
Lsn last_change_before_ddl(Feed& feed, Lsn start, Lsn goal,
                           const std::vector<CapturedTable>& tables,
                           const std::set<uint32_t>& blocked);

}  // namespace pgsink::postgres
