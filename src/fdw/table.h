#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fdw/operations.h"
#include "fdw/request.h"
#include "fdw/rowid_set.h"
#include "fdw/stored_range.h"
#include "plan/source_schema.h"
#include "source/sqlite/snapshot.h"

namespace pgsink::scan {

struct IndexColumn {
  std::string name;  // empty for an expression
  std::string collation;
};

struct Index {
  std::string name;
  bool unique = false;
  std::vector<IndexColumn> columns;

  bool holds(std::string_view column) const;
};

struct RowEstimate {
  double rows = 0;
  bool is_guess = false;
};

// A declared column, or the rowid under one of its names.
bool has_column(const SourceTable& table, std::string_view column);

// A table or view of one snapshot. Whatever costs a query is read when first asked for.
class Table {
 public:
  // Throws if the file has no such table, or cannot read it.
  Table(Snapshot& snapshot, const ScanRequest& request);

  Snapshot& snapshot() const { return snapshot_; }
  const SourceTable& definition() const { return *definition_; }
  bool is_view() const { return definition_->form == SourceTable::Form::View; }

  // Whether its rows can be fetched by ranges of rowids.
  bool has_rowids() const;
  bool is_rowid(std::string_view column) const;

  // Throws if the table has no such column.
  void require(const ScanColumn& column) const;
  Affinity affinity(std::string_view column) const;
  ScanLookup lookup(const ScanColumn& column);

  // Those that hold every row and use only SQLite's own collations.
  const std::vector<Index>& indexes();
  // One that starts with the column, or null.
  const Index* index_on(std::string_view column);

  // Its least and greatest value, if both are integers.
  std::optional<std::pair<int64_t, int64_t>> integer_ends(const std::string& expression);

  // From the least rowid to the greatest.
  const RowidSet& rowids();

  // Reads a few pages.
  RowEstimate estimate_rows();

  std::string sql_name() const;
  std::string sql_rowid() const;

 private:
  RowEstimate estimate_from_rowids();
  RowEstimate estimate_from_pages();
  double file_bytes();

  Snapshot& snapshot_;
  std::string foreign_name_;
  bool refused_is_null_;
  std::shared_ptr<const SourceSchema> schema_;
  const SourceTable* definition_;
  std::optional<std::vector<Index>> indexes_;
  std::optional<RowidSet> rowids_;
  std::optional<RowEstimate> rows_;
};

}  // namespace pgsink::scan
