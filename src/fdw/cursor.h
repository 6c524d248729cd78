#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fdw/aggregation.h"
#include "fdw/shim/fdw_core.h"
#include "fdw/table_scan.h"
#include "fdw/value_adapter.h"

namespace pgsink::scan {

// One Foreign Scan node: hands the executor a row or a group at a time. For the main thread only.
class Cursor {
 public:
  explicit Cursor(const PgsinkScanSetup& setup);

  void start(const PgsinkConditions& conditions);
  std::optional<RowView> next();

  // The latest row has a refused or repaired value. Unless a filter rules the row out, the caller
  // must call report_bad_value(), which throws for a refusal and warns of a repair.
  bool has_bad_value() const { return !bad_values_.empty(); }
  bool has_refusal() const;
  bool is_refused(size_t column) const;
  void report_bad_value();

  bool uses_subtransactions() const { return adapter_.uses_subtransactions(); }
  bool overflowed() const { return overflowed_; }
  PgsinkScanReport report(const PgsinkConditions& conditions);

 private:
  struct BadValue {
    ValueProblem about;
    std::string sqlstate;
  };

  TableScan& scan();
  Filters import_filters(const PgsinkConditions& conditions, Arena& arena) const;
  bool counts_all_rows() const;

  bool fetch_first();
  bool fetch();
  const ScanBatch* next_batch();
  bool fetch_rows();
  bool fetch_groups();
  bool aggregate();
  void note(const ValueProblem& problem);
  RowView adapt(RowView row);

  std::shared_ptr<StatementScope> scope_;
  ScanRequest request_;
  Source& source_;
  bool tolerant_;
  size_t group_memory_;
  bool shows_values_;
  ValueAdapter adapter_;
  std::vector<AggregateOutput> outputs_;
  std::optional<Aggregation> aggregation_;

  Arena filter_bytes_;
  Filters filters_;
  bool matches_nothing_ = false;
  std::optional<TableScan> scan_;

  bool started_ = false;
  bool overflowed_ = false;
  const ScanBatch* batch_ = nullptr;
  const Rows* rows_ = nullptr;
  size_t row_count_ = 0;
  size_t next_row_ = 0;
  size_t next_problem_ = 0;
  std::vector<BadValue> bad_values_;
  Rows own_row_;

  std::vector<std::string> queries_;
  std::vector<const char*> query_pointers_;
};

}  // namespace pgsink::scan
