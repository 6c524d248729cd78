#include "sink/index_narrowing.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "sink/indexes.h"
#include "sink/layout.h"
#include "sink/schema_lock.h"

namespace pgsink {
namespace {

// A B-tree entry holds 2,704 bytes with its header.
constexpr size_t kEntryBytes = 2680;
constexpr size_t kColumnOverhead = 8;

struct OwnIndex {
  std::string name;
  std::string qualified;
  IndexColumns columns;
};

// Rows with a long value are common, so this is asked once for each state of the catalogs.
struct OwnIndexCache {
  uint64_t catalog_version = 0;
  std::map<Oid, std::vector<OwnIndex>> by_table;
} cache;

// Returns pgsink's B-trees that have a column outside the primary key. The others cannot overflow
// unless the primary key does.
const std::vector<OwnIndex>& own_indexes(const Relation& relation) {
  if (const uint64_t version = store().session().catalog_version;
      cache.catalog_version != version) {
    cache = {version};
  }
  if (const auto known = cache.by_table.find(relation.oid); known != cache.by_table.end()) {
    return known->second;
  }
  std::vector<OwnIndex> indexes;
  Query(fmt::format(
            "SELECT c.relname::text, c.oid::regclass::text, a.attname::text,"
            " i.indoption[k.n - 1] & 1 = 1 FROM pg_index i JOIN pg_class c ON c.oid ="
            " i.indexrelid JOIN pg_am m ON m.oid = c.relam CROSS JOIN{} WHERE i.indrelid = $1::oid"
            " AND m.amname = 'btree' AND starts_with(c.relname, $2) ORDER BY c.oid, k.n",
            kIndexColumns))
      .integer(relation.oid)
      .text(kIndexPrefix)
      .run([&](RowView row) {
        if (indexes.empty() || indexes.back().name != row.bytes(0)) {
          indexes.push_back({row.text(0), row.text(1)});
        }
        indexes.back().columns.push_back({row.text(2), row.boolean(3)});
      });
  std::erase_if(indexes, [&](const OwnIndex& index) {
    return std::ranges::all_of(index.columns, [&](const SourceIndex::Part& part) {
      return std::ranges::count(relation.primary_key, part.column) > 0;
    });
  });
  return cache.by_table[relation.oid] = std::move(indexes);
}

// How many of the leading columns fit into a B-tree entry in every one of the rows.
size_t fitting_columns(const TargetTable& table, std::span<const size_t> columns, const Rows& rows,
                       std::span<const uint32_t> picks) {
  size_t fitting = columns.size();
  for (const uint32_t pick : picks) {
    const RowView row = rows[pick];
    size_t bytes = 0;
    for (size_t n = 0; n < fitting; ++n) {
      if (row.is_null(columns[n])) continue;
      bytes += kColumnOverhead + table.type(columns[n]).bytes(row.values[columns[n]]).size();
      if (bytes > kEntryBytes) fitting = n;
    }
  }
  return fitting;
}

// Each comes with the number of its columns that do fit.
std::vector<std::pair<OwnIndex, size_t>> overflowing_indexes(const TargetTable& table,
                                                             const Rows& rows,
                                                             std::span<const uint32_t> picks) {
  std::vector<std::pair<OwnIndex, size_t>> found;
  for (const OwnIndex& index : own_indexes(table.relation())) {
    std::vector<size_t> columns;
    for (const SourceIndex::Part& part : index.columns) {
      const auto column = target_column_index(table.plan(), part.column);
      if (!column) break;
      columns.push_back(*column);
    }
    const size_t fitting = fitting_columns(table, columns, rows, picks);
    if (fitting < columns.size()) found.emplace_back(index, fitting);
  }
  return found;
}

}  // namespace

void narrow_indexes_for(const TargetTable& table, const Rows& rows,
                        std::span<const uint32_t> picks) {
  std::vector<size_t> all(table.plan().columns.size());
  std::iota(all.begin(), all.end(), 0);
  if (fitting_columns(table, all, rows, picks) == all.size()) return;
  if (overflowing_indexes(table, rows, picks).empty()) return;
  // The user may have dropped the index since it was cached.
  forget_own_indexes();
  lock_schema({.schema = table.schema()});
  const Relation& relation = table.relation();
  for (const auto& [index, fitting] : overflowing_indexes(table, rows, picks)) {
    relation.query("DROP INDEX " + index.qualified).once().run();
    create_index(relation, index.name, index.columns, fitting);
  }
  forget_own_indexes();
  store().on_abort(forget_own_indexes);
}

void forget_own_indexes() { cache = {}; }

}  // namespace pgsink
