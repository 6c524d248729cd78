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
  Statement statement_;
};

// "main"."name", and the key's columns, as a query spells them.
std::string table_sql(const TablePlan& plan);
std::string key_sql(const TablePlan& plan);
// The key of a row that begins with those columns.
std::string key_of(const Statement& row, const TablePlan& plan);

struct RowPosition {
  int64_t rowid;
  std::string key;
};

// The row with the highest rowid up to `at_most`. Nothing for a table without rowids.
std::optional<RowPosition> last_row(Snapshot& snapshot, const TablePlan& plan,
                                    std::optional<int64_t> at_most = {});
// An upper bound from the rowids at both ends. Nothing for a table without them.
std::optional<int64_t> estimate_rows(Snapshot& snapshot, const TablePlan& plan);

}  // namespace pgsink
