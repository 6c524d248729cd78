#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fdw/access.h"
#include "fdw/batch_reader.h"
#include "fdw/range_scan.h"
#include "fdw/source.h"

namespace pgsink::scan {

// The rows of one table that pass a set of filters, in batches.
class TableScan {
 public:
  TableScan(Source& source, const ScanRequest& request);
  ~TableScan() { dismiss_helper(); }

  // Starts, or starts over. The bytes of the filters' keys must last until stop() or the next
  // start.
  void start(Filters filters);
  void stop() { dismiss_helper(); }

  // It lasts until the next call, and may be empty. Null at the end.
  const ScanBatch* next();

  // All rows, counted by SQLite.
  int64_t count();
  std::string count_query() const { return "SELECT count(*) FROM " + table_.sql_name(); }

  // `id = 7`, for a row of the latest batch.
  std::string describe_row(size_t row);

  std::vector<std::string> describe(const Filters& filters) { return planner_.describe(filters); }
  uint64_t pages() const { return pages_ + planner_.pages(); }
  int threads() const { return twin_reader_ ? 2 : 1; }

 private:
  const ScanBatch* read_ranges();
  const ScanBatch* read_single_query();
  void enlist_helper();
  void dismiss_helper();

  Source& source_;
  const ScanRequest& request_;
  Table table_;
  AccessPlanner planner_;
  Filters filters_;
  std::optional<Access> access_;

  BatchReader reader_;
  std::optional<BatchReader> twin_reader_;
  bool has_helper_ = false;
  RangeScan ranges_;

  ScanBatch single_batch_;
  size_t single_batch_rows_ = 0;  // 0 once the query has ended

  const ScanBatch* batch_ = nullptr;
  uint64_t rows_before_batch_ = 0;
  uint64_t pages_ = 0;
};

}  // namespace pgsink::scan
