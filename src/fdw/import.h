#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"
#include "plan/settings.h"

namespace pgsink::scan {

// The clauses of IMPORT FOREIGN SCHEMA.
struct ImportRequest {
  std::string remote_schema;
  Options options;
  bool only_listed = false;
  std::vector<std::string> listed;
};

// Warns of each table that it has to leave out.
std::vector<std::string> import_statements(const Settings& settings, const ImportRequest& request);

// `"name" type`, with the option that names the source column where it differs.
std::string column_definition(const ColumnPlan& column);

}  // namespace pgsink::scan
