#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/finding.h"
#include "plan/catalog.h"
#include "plan/config.h"
#include "plan/plan.h"
#include "plan/settings.h"
#include "plan/source_schema.h"

namespace pgsink {

// One source table, and all that is said about it.
struct TableScope {
  const Settings& settings;
  const Config& config;
  const TableConfig& own;  // empty for a table that the config does not list
  const CatalogEntry& entry;
  const SourceTable& source;
  Findings& findings;

  void report(Severity severity, std::string message, std::string hint = {}) const;

  // The column that the config names. If there is none, reports that and returns null.
  const SourceColumn* column(const Named& named, Severity if_missing = Severity::Error) const;

  // By its declaration, by `types` or `time_formats`, or as the time column.
  bool holds_times(const SourceColumn& column) const;
  TimeFormat stated_time_format(const SourceColumn& column) const;
};

// Whether the config's key is `[rowid]`.
bool names_rowid(const std::vector<Named>& key, const SourceTable& source);

// The built-in entry, or one made of the primary key, overlaid with what the config says.
CatalogEntry entry_for(const Settings& settings, const TableConfig& own, const SourceTable& source);

// Columns, key, filters and policy of one table, whatever the kind of its source. For kind
// postgres, `source.name` is the bare name, and a declared type is taken as it stands.
TablePlan plan_table(const TableScope& scope);

// The parts of plan_table.
std::vector<ColumnPlan> select_columns(const TableScope& scope);
void check_exclusions(const TableScope& scope, const std::vector<ColumnPlan>& columns);
std::vector<Filter> plan_filters(const TableScope& scope);
void plan_retention(const TableScope& scope, TablePlan& plan);
void add_extra_fields(const TableScope& scope, std::vector<ColumnPlan>& columns);

}  // namespace pgsink
