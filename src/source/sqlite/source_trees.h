#pragma once

#include <map>

#include "plan/plan.h"
#include "rows/locator.h"
#include "source/sqlite/pages/tree_walk.h"
#include "source/sqlite/snapshot.h"

namespace pgsink {

// The B-trees in which the source keeps one replicated table.
struct TableTrees {
  struct Tree {
    std::string name;
    PageNumber root;
  };

  std::vector<Tree> trees;
  // Whether there is one tree, with an entry for each row. If not, a change in any tree says only
  // that some row may have changed.
  bool has_rows = false;
  uint64_t definition = 0;  // changes with the SQL of any of them
};

// Where each of a file's tables lies, as sqlite_schema says.
class SourceTrees {
 public:
  SourceTrees() = default;
  explicit SourceTrees(Snapshot& snapshot);

  TableTrees of(const SourceTable& table) const;

  // A hash of the SQL of every table and view.
  uint64_t definitions() const;

  bool operator==(const SourceTrees&) const = default;

 private:
  struct Entry {
    PageNumber root = 0;  // 0 for a view or a virtual table
    std::string sql;

    bool operator==(const Entry&) const = default;
  };

  std::vector<std::string> tables_behind(const std::string& name) const;

  std::map<std::string, Entry> entries_;  // by name, in lower case
};

// Whether the source has an index by which a key of the plan finds its one row.
bool key_finds_one_row(const TablePlan& plan);

// For such a key, where its parts are in a row's record. Empty if the key is the rowid.
std::vector<KeyField> key_fields(Snapshot& snapshot, const TablePlan& plan);

// Rewrites keys that were taken from the pages of a UTF-16 file.
void convert_keys_to_utf8(Snapshot& snapshot, std::vector<Locator>& rows);

}  // namespace pgsink
