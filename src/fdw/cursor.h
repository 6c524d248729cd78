#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fdw/aggregation.h"
#include "fdw/shim/fdw_core.h"
#include "fdw/table_scan.h"
#include "sink/column_type.h"

namespace pgsink::scan {

// One Foreign Scan node: hands the executor a row or a group at a time. For the main thread only.
class Cursor {
 public:
  explicit Cursor(const PgsinkScanSetup& setup);

  void start(const PgsinkConditions& conditions);
  std::optional<RowView> next();
  bool overflowed() const { return overflowed_; }
  PgsinkScanReport report(const PgsinkConditions& conditions);

 private:
  TableScan& scan();
  Filters import_filters(const PgsinkConditions& conditions, Arena& arena) const;
  bool counts_all_rows() const;

  bool fetch_first();
  bool fetch();
  const ScanBatch* next_batch();
  bool fetch_rows();
  bool fetch_groups();
  bool aggregate();
  void warn_of_repair(const ValueProblem& repair);
  RowView adapt(RowView row);
  void adapt_value(size_t column);

  std::shared_ptr<StatementScope> scope_;
  ScanRequest request_;
  Source& source_;
  bool tolerant_;
  size_t group_memory_;
  std::vector<ColumnType> types_;
  std::vector<size_t> adapted_columns_;
  std::vector<AggregateOutput> outputs_;
  std::optional<Aggregation> aggregation_;

  Arena filter_bytes_;
  Filters filters_;
  bool never_ = false;
  std::optional<TableScan> scan_;

  bool started_ = false;
  bool overflowed_ = false;
  const ScanBatch* batch_ = nullptr;
  const Rows* rows_ = nullptr;
  size_t row_count_ = 0;
  size_t next_row_ = 0;
  Rows own_row_;

  std::vector<std::string> queries_;
  std::vector<const char*> query_pointers_;
};

}  // namespace pgsink::scan
