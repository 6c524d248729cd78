#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "run/cutover/steps.h"
#include "source/sqlite/definitions.h"

namespace pgsink::cutover {

// A replicated table on its way to being the application's own.
struct Table {
  // Null unless the source's column is replicated.
  const Relation::Column* column(const std::string& source_name) const;
  // The quoted names of the source's columns. Nothing unless all of them are replicated.
  std::optional<std::vector<std::string>> names(const std::vector<std::string>& source_names) const;

  const TablePlan& plan;
  TableDefinition definition;
  TableSteps steps;
};

// Drops pgsink's columns, and the rows that they mark as deleted. Gives the table its declared key.
void remove_own_columns(Table& table, const Settings& settings);

// NOT NULL, defaults and the identity column. It lists what has no translation.
void add_column_rules(Table& table);

void add_indexes(Table& table);

// All tables must have their keys and indexes.
void add_foreign_keys(Table& table, const std::vector<Table>& tables);

}  // namespace pgsink::cutover
