#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pgsink {

struct SourceColumn {
  std::string name;
  std::string declared_type;
  // Of a view's column that shows a table's column as it is. Empty for any other.
  std::string origin_table;
  std::string origin_column;
};

// A generated column that cannot be computed here, as when it calls the application's function.
struct UnreadableColumn {
  std::string name;
  std::string reason;
};

// An index on plain columns, whether it is unique or partial or neither.
struct SourceIndex {
  struct Part {
    std::string column;
    bool descending = false;
  };

  std::vector<Part> parts;
};

// A table as the source defines it now. Generated columns are listed, hidden ones are not.
struct SourceTable {
  enum class Form { Table, View, Virtual };

  std::string name;
  Form form = Form::Table;
  std::vector<SourceColumn> columns;
  std::vector<std::string> primary_key;
  std::string rowid_name;  // how a query spells the rowid; empty where there is none
  bool without_rowid = false;
  bool key_is_rowid = false;
  bool autoincrement = false;
  bool key_is_searchable = true;  // false if its index has a collation that only the owner knows
  std::string unreadable;         // why the columns could not be listed; empty when they could
  std::vector<UnreadableColumn> unreadable_columns;  // These are not among `columns`.
  std::vector<SourceIndex> indexes;
  std::string content_table;  // of a full-text table that shows another table's columns

  // As in SQLite, ASCII case does not matter.
  const SourceColumn* find(std::string_view column) const;
};

// In name order, without SQLite's own tables and the shadow tables of virtual ones.
struct SourceSchema {
  std::vector<SourceTable> tables;

  const SourceTable* find(std::string_view table) const;
};

// Ignores ASCII case, as SQLite does.
bool same_name(std::string_view a, std::string_view b);

// The item spelled `name`, or else the first that differs only in ASCII case.
template <typename Item>
const Item* find_by_name(const std::vector<Item>& items, std::string_view name) {
  const Item* similar = nullptr;
  for (const Item& item : items) {
    if (item.name == name) return &item;
    if (similar == nullptr && same_name(item.name, name)) similar = &item;
  }
  return similar;
}

}  // namespace pgsink
