#pragma once

#include <span>
#include <string>

#include "plan/source_schema.h"
#include "sink/relation.h"

// Builds the B-trees of a loaded table with a sort of its own, which compares numbers where
// PostgreSQL's compares whole entries. Each function returns false, having built nothing, where the
// table, a column's type or the amount of memory leaves the work to PostgreSQL.
namespace pgsink {

// In place of running `sql`, the CREATE INDEX for these columns.
bool create_sorted_index(const Relation& relation, std::span<const SourceIndex::Part> columns,
                         const std::string& sql);
// In place of a REINDEX of the primary key.
bool rebuild_sorted_key(const Relation& relation);

}  // namespace pgsink
