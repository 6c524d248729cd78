#pragma once

#include "base/finding.h"
#include "plan/catalog.h"
#include "plan/source_schema.h"

namespace pgsink {

// Where a live table differs from what its entry says. An error means that the entry cannot drive
// the table's replication.
Findings find_drift(const CatalogEntry& entry, const SourceTable& table,
                    const SourceSchema& schema);

// Warnings of the tables that Apiary's catalog has and the file lacks.
Findings find_absent_tables(const SourceSchema& schema);

}  // namespace pgsink
