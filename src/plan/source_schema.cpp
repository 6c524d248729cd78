#include "plan/source_schema.h"

#include <algorithm>

#include "values/ascii.h"

namespace pgsink {

bool same_name(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, ascii::lower, ascii::lower);
}

const SourceColumn* SourceTable::find(std::string_view column) const {
  return find_by_name(columns, column);
}

const SourceTable* SourceSchema::find(std::string_view table) const {
  return find_by_name(tables, table);
}

}  // namespace pgsink
