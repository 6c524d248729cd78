#include "plan/source_schema.h"

#include <algorithm>

#include "values/ascii.h"

namespace pgsink {
namespace {

template <typename Named>
const Named* find_named(const std::vector<Named>& items, std::string_view name) {
  const auto found =
      std::ranges::find_if(items, [&](const Named& item) { return same_name(item.name, name); });
  return found == items.end() ? nullptr : &*found;
}

}  // namespace

bool same_name(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, ascii::lower, ascii::lower);
}

const SourceColumn* SourceTable::find(std::string_view column) const {
  return find_named(columns, column);
}

const SourceTable* SourceSchema::find(std::string_view table) const {
  return find_named(tables, table);
}

}  // namespace pgsink
