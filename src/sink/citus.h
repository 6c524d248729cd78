// What pgsink must know of Citus, whose tables keep their rows on other nodes.
#pragma once

#include <string>

#include "sink/table.h"

namespace pgsink {

// The statement that distributes a new table by its instance column, colocated with the schema's
// other such tables.
std::string distribute_sql(const Settings& settings, const TablePlan& table);

// Throws unless this database has Citus.
void require_citus(const Settings& settings);

// Whether one shard, or an ordinary table, holds all of the instance's rows. Citus hands a query on
// one shard to its node as it is, and restricts what any other may do.
bool is_in_one_shard(const TargetTable& table);

}  // namespace pgsink
