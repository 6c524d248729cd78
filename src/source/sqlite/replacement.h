#pragma once

#include <string>
#include <vector>

#include "sink/migration.h"
#include "sink/table_state.h"
#include "source/source.h"
#include "source/sqlite/lineage.h"

// Noticing that the file is no longer the one whose history the target holds.
namespace pgsink {

struct TableDescent {
  const TablePlan* plan;
  Lineage lineage;
  Descent descent = Descent::Unknown;
  std::string evidence;  // of a replacement
};

// For each table whose ids name rows of an archive.
std::vector<TableDescent> trace_descents(Snapshot& snapshot, const Server& server,
                                         const TablePlans& tables, const TableStates& states);

NeedsReload replaced_error(const Server& server, const std::string& evidence);

}  // namespace pgsink
