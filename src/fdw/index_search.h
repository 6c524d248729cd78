#pragma once

#include <optional>
#include <vector>

#include "fdw/sql_query.h"
#include "fdw/table.h"

namespace pgsink::scan {

// A way to find, through one index, at least the rows that a scan's filters keep.
class IndexSearch {
 public:
  // The searches that could spare reading the table, most promising first. They point into the
  // arguments.
  static std::vector<IndexSearch> all(Table& table, const ScanRequest& request,
                                      const Filters& filters);

  const Index& index() const { return *index_; }

  // Nothing if there are more than `most`.
  std::optional<RowidSet> find_rowids(QueryRunner& runner, size_t most) const;

  // What find_rowids() runs, once for each combination of ranges.
  SqlQuery query(size_t combination) const;
  size_t combinations() const;

  // Whether add_to() can put it into one condition.
  bool fits_in_query() const;
  void add_to(SqlQuery& query) const;

 private:
  IndexSearch(Table& table, const Index& index, const ScanRequest& request, const Filters& filters);
  void append_combination(SqlQuery& query, size_t combination) const;

  const Table* table_;
  const Index* index_;
  const ScanRequest* request_;
  const Filters* filters_;
  // Of the index's first columns; none where it must be read whole.
  std::vector<std::vector<StoredRange>> ranges_;
  int score_ = 0;
};

// For a view, whose indexes only SQLite can see: narrows each column where that takes few terms.
void add_view_ranges(SqlQuery& query, Table& view, const ScanRequest& request,
                     const Filters& filters);

}  // namespace pgsink::scan
