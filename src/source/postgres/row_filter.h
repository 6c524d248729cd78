#pragma once

#include <string>
#include <vector>

#include "rows/rows.h"
#include "source/postgres/capture.h"
#include "source/postgres/wire.h"

namespace pgsink::postgres {

// Tests rows against a table's filters, here and not at the source: a publication's row filter on
// a column outside the replica identity would make the source refuse its own updates.
class RowFilter {
 public:
  explicit RowFilter(const CapturedTable& captured);

  bool is_active() const { return !cells_.empty(); }

  void add(const Cells& cells, size_t number);
  // The numbers of the rows that fail, among those added since the last call.
  std::vector<size_t> take_rejected();

 private:
  const CapturedTable& captured_;
  std::vector<size_t> cells_;  // that each filter tests
  std::string sql_;
  Rows subjects_;
};

}  // namespace pgsink::postgres
