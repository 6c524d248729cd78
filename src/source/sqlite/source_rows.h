#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.h"
#include "rows/locator.h"
#include "source/sqlite/statement.h"

namespace pgsink {

// A cursor over a table's rows, with the planned columns and the verdict of the filters.
class SourceRows {
 public:
  enum class By { Range, Key };

  SourceRows(Snapshot& snapshot, const TablePlan& plan, By by);

  // For By::Range. Rows come in rowid order; a table without rowids gives all of them.
  void seek(const RowidSpan& range);
  bool next();

  // For By::Key. Moves to the row that has this very key: SQLite's own equality is looser.
  bool find(std::string_view wanted);

  // Of every value and of `selected`.
  uint64_t hash();

  // The current row. Its bytes last until the cursor moves.
  int64_t rowid = 0;
  bool selected = true;  // by the filters
  std::string key;
  std::vector<RawValue> values;  // in the plan's order; NULL where the source has no such column

 private:
  const TablePlan& plan_;
  std::vector<size_t> places_;  // the plan's column for each of the query's
  std::optional<size_t> rowid_place_;
  bool selects_rowid_;
  std::string image_;
  Statement statement_;
};

// "main"."name", and the key's columns, as a query spells them.
std::string table_sql(const TablePlan& plan);
std::string key_sql(const TablePlan& plan);

}  // namespace pgsink
