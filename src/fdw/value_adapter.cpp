#include "fdw/value_adapter.h"

#include <algorithm>

namespace pgsink::scan {
namespace {

constexpr Oid kFirstUserOid = 16384;

// True for bad data or a violated constraint, and false for a cancel, lack of memory and the like.
bool is_about_the_value(const Error& error) {
  return error.sqlstate.starts_with("22") || error.sqlstate.starts_with("23");
}

}  // namespace

ValueAdapter::ValueAdapter(const PgsinkScanSetup& setup, bool survives_refusals)
    : survives_refusals_(survives_refusals) {
  for (int column = 0; column < setup.plan.returned; ++column) {
    if (types_.emplace_back(setup.table.columns[column].type).needs_adapting()) {
      columns_.push_back(column);
    }
  }
}

// PostgreSQL's own input functions hold no lock or buffer when they reject a value, so there is
// nothing to roll back. A domain or an extension's type can run any code.
bool ValueAdapter::needs_subtransaction(size_t column) const {
  return survives_refusals_ && types_[column].oid() >= kFirstUserOid;
}

bool ValueAdapter::uses_subtransactions() const {
  return std::ranges::any_of(columns_, [this](size_t c) { return needs_subtransaction(c); });
}

std::optional<Error> ValueAdapter::adapt(Rows& rows, size_t column) const {
  const auto adapt = [&] {
    const bool is_null = rows[0].is_null(column);
    rows.set(0, column, types_[column].adapt(rows[0].values[column], is_null, rows.arena), is_null);
  };
  try {
    needs_subtransaction(column) ? store().subtransaction(adapt) : adapt();
    return std::nullopt;
  } catch (const StoreError& error) {
    if (!is_about_the_value(error)) throw;
    rows.set(0, column, 0, true);
    return Error(error.sqlstate, error.message);
  }
}

}  // namespace pgsink::scan
