#include "fdw/view_columns.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quote.h"
#include "source/sqlite/connection_rules.h"
#include "source/sqlite/statement.h"

namespace pgsink::scan {
namespace {

struct Excluded {
  const SourceTable* table;
  std::string_view column;
};

// The operations that SQLite would run. Their fourth operand may be an address, and is left out.
std::string program_of(Snapshot& snapshot, const std::string& query) {
  std::string program;
  for (Statement step(snapshot, "EXPLAIN " + query); step.step();) {
    program += fmt::format("{} {} {} {}\n", step.text(1), step.column(2).integer,
                           step.column(3).integer, step.column(4).integer);
  }
  return program;
}

// SQLite gives the origin of a column in only one arm of a UNION and the like.
bool is_compound(Snapshot& snapshot, const std::string& query) {
  for (Statement step(snapshot, "EXPLAIN QUERY PLAN " + query); step.step();) {
    for (const char* word : {"COMPOUND", "MERGE", "RECURSIVE", "CONSTANT ROWS", "VALUES"}) {
      if (step.text(3).find(word) != std::string::npos) return true;
    }
  }
  return false;
}

// Whether the view's column may reveal an excluded one. It cannot if hiding the excluded columns
// changes nothing in how it is computed, or if it is a plain copy of a column that is not excluded.
bool may_show(Snapshot& snapshot, const SourceTable& view, const SourceColumn& column,
              const std::vector<Excluded>& excluded) {
  const auto find = [&](std::string_view table, std::string_view name) {
    return std::ranges::find_if(excluded, [&](const Excluded& other) {
      return same_name(other.column, name) && same_name(other.table->name, table);
    });
  };
  const std::string query =
      fmt::format("SELECT {} FROM {}", quote_name(column.name), quote_name(view.name));
  const std::string program = program_of(snapshot, query);
  bool excluded_in_view = false;
  {
    const ColumnMask mask(snapshot.handle(), [&](std::string_view table, std::string_view name) {
      const auto found = find(table, name);
      if (found == excluded.end()) return false;
      excluded_in_view |= found->table->form == SourceTable::Form::View;
      return true;
    });
    if (program_of(snapshot, query) == program) return false;
  }
  return excluded_in_view || column.origin_table.empty() || is_compound(snapshot, query) ||
         find(column.origin_table, column.origin_column) != excluded.end();
}

}  // namespace

void hide_excluded_in_views(Snapshot& snapshot, const SourceSchema& schema,
                            std::vector<ImportPlan>& plans) {
  std::vector<Excluded> excluded;
  for (const ImportPlan& plan : plans) {
    const SourceTable* table = schema.find(plan.source_name);
    for (const SourceColumn& column : table->columns) {
      if (std::ranges::count(plan.columns, column.name, &ColumnPlan::source_name) > 0) continue;
      excluded.push_back({table, column.name});
    }
  }
  if (excluded.empty()) return;
  accept_quoted_strings(snapshot.handle(), true);
  for (ImportPlan& plan : plans) {
    const SourceTable& view = *schema.find(plan.source_name);
    if (view.form != SourceTable::Form::View || plan.columns_are_listed) continue;
    std::erase_if(plan.columns, [&](const ColumnPlan& column) {
      return may_show(snapshot, view, *view.find(column.source_name), excluded);
    });
  }
}

}  // namespace pgsink::scan
