#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/plan_lookup.h"
#include "sink/column_type.h"

// How a planned table looks in PostgreSQL.
namespace pgsink {

// A name from the config goes through PostgreSQL's parser, and so never into SQL as it stands.
ColumnType planned_type(const ColumnPlan& column);

std::string replica_column_sql(const ColumnPlan& column);

std::vector<std::string> primary_key_of(const TablePlan& table);

// The planned column that has this name in the target.
std::optional<size_t> target_column_index(const TablePlan& table, const std::string& name);

// One row for each table, with its name in the target, to be passed as pgsink_rows.
Rows table_name_rows(const std::vector<const TablePlan*>& tables);

// The condition on the rows of an open_row table that may still change.
std::string unsettled_condition(const TablePlan& table);

std::string create_table_sql(const Settings& settings, const TablePlan& table);

}  // namespace pgsink
