#include "fdw/import.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "base/quote.h"
#include "fdw/source.h"
#include "fdw/value_types.h"
#include "fdw/view_columns.h"
#include "plan/mistakes.h"
#include "sink/column_type.h"
#include "source/sqlite/file_set/file_pattern.h"
#include "source/sqlite/reflect.h"
#include "source/sqlite/table_values.h"

namespace pgsink::scan {
namespace {

using Basis = TimeFormat::Basis;

// The import's own options are those that a foreign table takes, and are given to each.
void check_request(const ImportRequest& request) {
  if (request.remote_schema != "main" && request.remote_schema != "public") {
    throw Error(sqlstate::kSchemaNotFound,
                fmt::format(R"(a SQLite file has no schema "{}")", request.remote_schema),
                "Write IMPORT FOREIGN SCHEMA main.");
  }
  for (const auto& [name, value] : request.options) {
    if (name == "on_error" || name == "instance") continue;
    throw Error(sqlstate::kInvalidOptionName, fmt::format(R"(invalid option "{}")", name),
                "The options of IMPORT FOREIGN SCHEMA are on_error and instance.");
  }
}

// PostgreSQL folds an unquoted name, and SQLite ignores case.
const std::string* listed_as(const ImportRequest& request, const std::string& name,
                             const std::string& source_name) {
  const auto found =
      std::find_if(request.listed.begin(), request.listed.end(), [&](const auto& listed) {
        return same_name(listed, name) || same_name(listed, source_name);
      });
  return found == request.listed.end() ? nullptr : &*found;
}

void warn_of_missing(const ImportRequest& request, const SourceSchema& schema,
                     const std::vector<ImportPlan>& plans) {
  for (const SourceTable& table : schema.tables) {
    const bool is_listed = listed_as(request, table.name, table.name) != nullptr;
    if (is_listed != request.only_listed) continue;
    for (const auto& [column, reason] : table.unreadable_columns) {
      store().warn({sqlstate::kWarning,
                    fmt::format(R"(skipped column "{}" of "{}", which cannot be read: {})", column,
                                table.name, reason)});
    }
    if (table.unreadable.empty()) continue;
    store().warn({sqlstate::kWarning, fmt::format(R"(skipped "{}", which cannot be read: {})",
                                                  table.name, table.unreadable)});
  }
  for (const std::string& listed : request.listed) {
    const auto is_named = [&listed](const ImportPlan& plan) { return plan.name == listed; };
    if (schema.find(listed) != nullptr || std::any_of(plans.begin(), plans.end(), is_named)) {
      continue;
    }
    store().warn({sqlstate::kWarning, fmt::format(R"(the file has no table "{}")", listed)});
  }
}

void warn_of_doubts(const ImportPlan& plan) {
  for (const ColumnPlan& column : plan.columns) {
    if (column.time_format.basis != Basis::Doubtful) continue;
    store().warn(as_warning(
        doubtful_time_format(plan.name, column.name, column.time_format.unit,
                             "the column's option time_format, or time_formats in the config,")));
  }
}

std::string create_statement(const Settings& settings, const ImportRequest& request,
                             const ImportPlan& plan, const std::string& name) {
  const std::string columns = join(plan.columns, ", ", column_definition);
  std::string options = "table " + quote_literal(plan.source_name);
  for (const auto& [key, value] : request.options) {
    options += ", " + key + " " + quote_literal(value);
  }
  return fmt::format("CREATE FOREIGN TABLE {} ({}) SERVER {} OPTIONS ({})", quote_name(name),
                     columns, quote_name(settings.server), options);
}

}  // namespace

// No NOT NULL: a value that SQLite counts as present can convert to NULL, and the planner would
// trust the constraint. The type is parsed because it can come from the config, and must not carry
// SQL.
std::string column_definition(const ColumnPlan& column) {
  std::string definition = quote_name(column.name) + " " + ColumnType::parse(column.type).name();
  std::vector<std::string> options;
  if (column.name != column.source_name) {
    options.push_back("column_name " + quote_literal(column.source_name));
  }
  if (column.time_format.basis != Basis::Default) {
    options.push_back(fmt::format("{}time_format '{}'",
                                  column.time_format.basis == Basis::Stated ? "" : "inferred_",
                                  unit_name(column.time_format.unit)));
  }
  return options.empty() ? definition : definition + " OPTIONS (" + join(options, ", ") + ")";
}

Importable read_importable(const Settings& settings,
                           const std::function<bool(const ImportPlan&)>& is_wanted) {
  Source source(settings.database);
  return source.read([&](Snapshot& snapshot) {
    Importable found{reflect(snapshot)};
    found.plans = make_import_plans(settings, *found.schema);
    hide_excluded_in_views(snapshot, *found.schema, found.plans.tables);
    for (ImportPlan& plan : found.plans.tables) {
      if (settings.kind == Kind::Sqlite && is_wanted(plan))
        fit_import_plan(snapshot, *found.schema, plan);
    }
    snapshot.require_intact();
    return found;
  });
}

std::vector<std::string> import_statements(const Settings& settings, const ImportRequest& request) {
  check_request(request);
  const auto is_wanted = [&request](const ImportPlan& plan) {
    return (listed_as(request, plan.name, plan.source_name) != nullptr) == request.only_listed;
  };
  const auto instance = std::ranges::find(request.options, "instance", &Options::value_type::first);
  const auto [schema, imports] = read_importable(
      settings_of_instance(settings, instance != request.options.end() ? instance->second : ""),
      is_wanted);
  const auto& [plans, findings] = imports;
  throw_errors(findings, sqlstate::kNotInPrerequisiteState, "the config");
  warn_of_missing(request, *schema, plans);
  std::vector<std::string> statements;
  for (const ImportPlan& plan : plans) {
    if (!is_wanted(plan)) continue;
    warn_of_doubts(plan);
    // PostgreSQL applies the list again, to the names that these statements create.
    const std::string* listed = listed_as(request, plan.name, plan.source_name);
    statements.push_back(
        create_statement(settings, request, plan, listed != nullptr ? *listed : plan.name));
  }
  return statements;
}

}  // namespace pgsink::scan
