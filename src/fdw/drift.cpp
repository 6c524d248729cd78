#include "fdw/drift.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quote.h"
#include "fdw/import.h"
#include "fdw/table.h"
#include "sink/query.h"

namespace pgsink::scan {
namespace {

struct ForeignColumn {
  std::string name;
  std::string source_name;
};

struct ForeignTable {
  std::string name;  // qualified and quoted
  std::string source_name;
  std::vector<ForeignColumn> columns;
};

std::vector<ForeignTable> foreign_tables(const Settings& settings) {
  std::vector<ForeignTable> tables;
  Query(R"(
      SELECT format('%I.%I', n.nspname, c.relname),
             coalesce((SELECT option_value FROM pg_options_to_table(f.ftoptions)
                       WHERE option_name = 'table'), c.relname::text),
             a.attname::text,
             coalesce((SELECT option_value FROM pg_options_to_table(a.attfdwoptions)
                       WHERE option_name = 'column_name'), a.attname::text)
      FROM pg_foreign_table f
      JOIN pg_foreign_server s ON s.oid = f.ftserver
      JOIN pg_class c ON c.oid = f.ftrelid
      JOIN pg_namespace n ON n.oid = c.relnamespace
      LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
      WHERE s.srvname = $1 AND ($2::text IS NULL OR 'instance=' || $2 = ANY (f.ftoptions))
      ORDER BY n.nspname, c.relname, a.attnum)")
      .text(settings.server)
      .text_or_null(settings.databases.empty() ? "" : settings.instance)
      .run([&tables](RowView row) {
        if (tables.empty() || tables.back().name != row.bytes(0)) {
          tables.push_back({row.text(0), row.text(1)});
        }
        if (!row.is_null(2)) tables.back().columns.push_back({row.text(2), row.text(3)});
      });
  return tables;
}

struct Drift {
  std::string description;
  std::string actions;

  void add(const std::string& what, const std::string& action) {
    description += (description.empty() ? "" : "; ") + what;
    actions += (actions.empty() ? "" : ", ") + action;
  }
};

// Types are not compared: a column may be declared as any type on purpose.
Drift column_drift(const ForeignTable& table, const SourceTable& source, const ImportPlan& plan) {
  Drift drift;
  std::vector<ForeignColumn> kept;
  for (const ForeignColumn& column : table.columns) {
    if (has_column(source, column.source_name)) {
      kept.push_back(column);
    } else {
      drift.add(fmt::format(R"(column "{}" is gone)", column.source_name),
                "DROP COLUMN " + quote_name(column.name));
    }
  }
  for (const ColumnPlan& planned : plan.columns) {
    const bool present =
        std::any_of(kept.begin(), kept.end(), [&planned](const ForeignColumn& column) {
          return same_name(column.source_name, planned.source_name) || column.name == planned.name;
        });
    if (!present) {
      drift.add(fmt::format(R"(column "{}" is not mapped)", planned.source_name),
                "ADD COLUMN " + column_definition(planned));
    }
  }
  return drift;
}

}  // namespace

Findings foreign_table_drift(const Settings& settings) {
  const std::vector<ForeignTable> tables = foreign_tables(settings);
  if (tables.empty()) return {};
  const auto [schema, imports] = read_importable(settings, [&](const ImportPlan& plan) {
    return std::ranges::any_of(tables, [&](const ForeignTable& table) {
      return same_name(table.source_name, plan.source_name);
    });
  });
  const std::vector<ImportPlan>& plans = imports.tables;
  Findings findings;
  for (const ForeignTable& table : tables) {
    const auto plan = std::find_if(plans.begin(), plans.end(), [&table](const ImportPlan& other) {
      return same_name(other.source_name, table.source_name);
    });
    if (plan == plans.end()) {
      findings.push_back(
          {Severity::Warning, table.source_name,
           fmt::format("foreign table {} reads a table that is gone or unreadable", table.name),
           fmt::format("DROP FOREIGN TABLE {};", table.name)});
      continue;
    }
    const Drift drift = column_drift(table, *schema->find(table.source_name), *plan);
    if (drift.actions.empty()) continue;
    findings.push_back(
        {Severity::Warning, plan->source_name,
         fmt::format("foreign table {} has drifted: {}", table.name, drift.description),
         fmt::format("ALTER FOREIGN TABLE {} {};", table.name, drift.actions)});
  }
  return findings;
}

}  // namespace pgsink::scan
