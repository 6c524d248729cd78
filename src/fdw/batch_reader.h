#pragma once

#include "fdw/batch.h"
#include "fdw/request.h"
#include "fdw/rowid_set.h"
#include "fdw/sql_query.h"

namespace pgsink::scan {

// Runs a scan's query on one connection and converts its rows. Reading never throws: what goes
// wrong is left in the batch.
class BatchReader {
 public:
  BatchReader(Snapshot& snapshot, const ScanRequest& request)
      : runner_(snapshot), request_(request) {}

  // The query selects the request's columns, then the locators.
  void start(const SqlQuery& query);

  // Reads up to `rows` more rows. False once there are none.
  bool read(size_t rows, ScanBatch& batch) noexcept;

  // For a query whose first two parameters are a range of rowids. Leaves in `rowids` those that did
  // not fit into the batch.
  void read(RowidSet& rowids, bool descending, ScanBatch& batch) noexcept;

  // Makes a read in another thread fail soon.
  void interrupt() { sqlite3_interrupt(sqlite3_db_handle(statement_->handle())); }

 private:
  template <typename Body>
  void guarded(ScanBatch& batch, const Body& body) noexcept;
  bool fill(size_t rows, ScanBatch& batch);
  void add_row(ScanBatch& batch);
  void add_locator(int column, ScanBatch& batch);

  QueryRunner runner_;
  const ScanRequest& request_;
  Statement* statement_ = nullptr;
  int selected_ = 0;
};

}  // namespace pgsink::scan
