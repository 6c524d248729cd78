#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "plan/plan.h"

namespace pgsink {

template <typename Predicate>
std::optional<size_t> column_where(const std::vector<ColumnPlan>& columns, Predicate matches) {
  const auto found = std::ranges::find_if(columns, matches);
  if (found == columns.end()) return std::nullopt;
  return static_cast<size_t>(found - columns.begin());
}

inline std::optional<size_t> column_index(const TablePlan& table, ColumnPlan::Origin origin) {
  return column_where(table.columns,
                      [&](const ColumnPlan& column) { return column.origin == origin; });
}

// The column that replicates this one of the source.
inline std::optional<size_t> column_index(const std::vector<ColumnPlan>& columns,
                                          const std::string& source_name) {
  return column_where(columns, [&](const ColumnPlan& column) {
    return column.origin == ColumnPlan::Origin::Source && column.source_name == source_name;
  });
}

inline std::optional<size_t> column_index(const TablePlan& table, const std::string& source_name) {
  return column_index(table.columns, source_name);
}

inline bool is_key(const TablePlan& table, size_t column) {
  return std::ranges::find(table.key, column) != table.key.end();
}

// Whether an extra field has such a placeholder.
inline bool uses(const ColumnPlan& column, TemplatePart::Form form) {
  return std::ranges::find(column.parts, form, &TemplatePart::form) != column.parts.end();
}

}  // namespace pgsink
