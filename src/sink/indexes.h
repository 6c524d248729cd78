#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sink/migration.h"
#include "sink/table.h"

// The indexes that pgsink adds to replicated tables. None is unique, and none may reject a row.
namespace pgsink {

// Every such index has a name that starts with this.
inline constexpr std::string_view kIndexPrefix = "pgsink_idx_";

// For a query of the catalogs: the key columns `a` of the index `i`, at the places `k.n`.
inline constexpr const char* kIndexColumns =
    " unnest(i.indkey::int2[]) WITH ORDINALITY k(number, n) LEFT JOIN pg_attribute a"
    " ON (a.attrelid, a.attnum) = (i.indrelid, k.number)";

// Its columns have the target's names.
using IndexColumns = std::vector<SourceIndex::Part>;

// The source's indexes on replicated columns, unless the config says `indexes: none`.
std::vector<IndexColumns> source_indexes(const TablePlan& table);

// The indexes that some target tables have now.
class TargetIndexes {
 public:
  TargetIndexes(const Target& target, const TablePlans& tables);

  // Whether an index serves these columns, or is what was left of one that did.
  bool has(const TablePlan& table, const IndexColumns& columns) const;
  // Nothing for a table that does not exist.
  std::vector<IndexColumns> missing(const TablePlan& table) const;

 private:
  struct Index {
    std::string name;
    std::string columns;  // quoted, each followed by a comma; empty unless it is a whole B-tree
  };

  std::multimap<std::string, Index> by_table_;
};

// Where values are too long for a B-tree it builds a narrower index. If the index cannot be built
// at all, it warns.
void build_index(const Target& target, const TablePlan& table, const IndexColumns& columns);

// The same under a given name, on the first `fitting` columns. With none, it is a hash index.
void create_index(const Relation& relation, const std::string& name, const IndexColumns& columns,
                  size_t fitting);

// A new table carries a comment until its first load is over and its indexes are built. The mark is
// on the table, so that it comes and goes with the table, and any instance's pass can finish it.
void mark_as_awaiting_indexes(const Target& target, const TablePlan& table);
void clear_awaiting_indexes(const Relation& relation);
TablePlans tables_awaiting_indexes(const Target& target, const TablePlans& tables);

// What pgsink_migrate adds: the source's indexes that the existing ones of these tables lack.
struct MissingIndex {
  const TablePlan* table;
  IndexColumns columns;
  std::string sql;
};
std::vector<MissingIndex> missing_indexes(const Target& target, TablePlans tables);

// Takes the locks that an index build needs. Returns false at once if another session is writing.
bool try_lock_for_index_build(const Target& target, const Relation& relation);

}  // namespace pgsink
