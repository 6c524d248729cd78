#pragma once

#include <optional>
#include <vector>

#include "fdw/shim/fdw_core.h"
#include "sink/column_type.h"

namespace pgsink::scan {

// Finishes the values that only PostgreSQL can make: those of a type with a length, a domain or an
// input function of its own. For the main thread only.
class ValueAdapter {
 public:
  // With `survives_refusals`, the scan may go on after a value was refused.
  ValueAdapter(const PgsinkScanSetup& setup, bool survives_refusals);

  // Those of the returned columns that need it.
  const std::vector<size_t>& columns() const { return columns_; }
  bool uses_subtransactions() const;

  // Works on the first of `rows`. If the type refuses the value, leaves NULL and returns why.
  std::optional<Error> adapt(Rows& rows, size_t column) const;

 private:
  bool needs_subtransaction(size_t column) const;

  std::vector<ColumnType> types_;
  std::vector<size_t> columns_;
  bool survives_refusals_;
};

}  // namespace pgsink::scan
