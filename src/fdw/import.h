#pragma once

#include <functional>
#include <memory>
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

// The file's schema, and the foreign tables that an import of it would make now.
struct Importable {
  std::shared_ptr<const SourceSchema> schema;
  ImportPlans plans;
};

// Only the tables that are wanted have their values sampled.
Importable read_importable(const Settings& settings,
                           const std::function<bool(const ImportPlan&)>& is_wanted);

// Warns of each table that it has to leave out.
std::vector<std::string> import_statements(const Settings& settings, const ImportRequest& request);

// `"name" type`, with the options that it needs.
std::string column_definition(const ColumnPlan& column);

}  // namespace pgsink::scan
