#pragma once

#include "source/postgres/capture.h"
#include "source/postgres/table_rules.h"

namespace pgsink::postgres {

// The name of the table's copy.
std::string copy_name(const Settings& settings, const TableConfig& entry,
                      const SourceRelation& relation);

// Applies the rules to one table. Mistakes become findings.
CapturedTable plan_captured_table(const Settings& settings, TableRules rules,
                                  SourceRelation relation, Findings& findings);

}  // namespace pgsink::postgres
