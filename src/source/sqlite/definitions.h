#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/source_schema.h"
#include "source/sqlite/snapshot.h"
#include "values/raw_value.h"

// What a file's schema says beyond the columns and keys that replication needs.
namespace pgsink {

// What pragma table_xinfo says of a virtual table's hidden column.
inline constexpr int64_t kHiddenColumn = 1;

struct ColumnDefault {
  std::string expression;            // empty if the column has no default
  std::optional<RawValue> constant;  // its bytes are in `bytes`
  std::string bytes;
};

struct ColumnDefinition {
  std::string name;
  bool not_null = false;
  bool generated = false;
  ColumnDefault default_value;
  std::string collation;  // empty for BINARY
};

struct IndexDefinition {
  using Part = SourceIndex::Part;

  std::string name;
  std::string sql;  // empty for the index of a UNIQUE constraint
  bool unique = false;
  bool is_plain = true;  // it has no expression and no WHERE
  bool has_collation = false;
  std::vector<Part> parts;
};

struct ForeignKeyDefinition {
  std::vector<std::string> columns;
  std::string parent;
  std::vector<std::string> parent_columns;  // empty for the parent's primary key
  std::string on_update;
  std::string on_delete;
  bool deferred = false;
};

struct TableDefinition {
  std::string sql;
  std::vector<ColumnDefinition> columns;
  std::vector<IndexDefinition> indexes;  // without that of the primary key
  std::vector<ForeignKeyDefinition> foreign_keys;
  std::vector<std::string> checks;
  bool has_conflict_clause = false;
  int64_t highest_id = 0;  // ever used, where the key is the rowid
  int64_t rows = 0;
};

// Leaves out the primary key's index.
std::vector<IndexDefinition> read_indexes(Snapshot& snapshot, const std::string& table);

// The table that a full-text table's option `content` names. Empty if there is none.
std::string read_content_table(Snapshot& snapshot, const std::string& table);

TableDefinition read_definition(Snapshot& snapshot, const SourceTable& table);

// A row of sqlite_schema.
struct SchemaEntry {
  std::string type;
  std::string name;
  std::string table;
  std::string sql;
};

// The tables, views, indexes and triggers that were defined in SQL, without SQLite's own and the
// shadow tables of virtual ones. It includes those that this SQLite cannot parse.
std::vector<SchemaEntry> read_schema_entries(Snapshot& snapshot);

}  // namespace pgsink
