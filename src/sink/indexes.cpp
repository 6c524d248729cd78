#include "sink/indexes.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/hash.h"
#include "base/join.h"
#include "base/quote.h"
#include "plan/plan_lookup.h"
#include "sink/constraints.h"
#include "sink/index_narrowing.h"
#include "sink/layout.h"
#include "sink/schema_lock.h"
#include "values/text.h"

namespace pgsink {
namespace {

using Part = SourceIndex::Part;

constexpr std::string_view kAwaitingIndexes =
    "pgsink adds this table's indexes after its first load, and then removes this comment";
constexpr size_t kReadableNameBytes = 49;

// Tells one list of columns from another. TargetIndexes has the catalogs spell it the same way.
std::string signature_of(const IndexColumns& columns) {
  return join(columns, "", [](const Part& part) { return quote_name(part.column) + ","; });
}

// The hash tells apart the names that are cut short.
std::string base_name(const TablePlan& table, const IndexColumns& columns) {
  const size_t first = columns.size() > 1 && columns[0].column == table.columns[0].name &&
                               table.columns[0].origin == ColumnPlan::Origin::Instance
                           ? 1
                           : 0;
  std::string name = fmt::format("{}{}_{}", kIndexPrefix, table.name, columns[first].column)
                         .substr(0, kReadableNameBytes);
  while (!is_clean_text(name)) name.pop_back();
  return fmt::format("{}_{:08x}", name,
                     static_cast<uint32_t>(hash_bytes(table.name + signature_of(columns))));
}

// Without any leading column that a B-tree can hold, a hash index still serves equality.
std::string index_sql(const std::string& name, const std::string& table,
                      const IndexColumns& columns, size_t fitting) {
  const auto render = [](const Part& part) {
    return quote_name(part.column) + (part.descending ? " DESC" : "");
  };
  return fmt::format(
      "CREATE INDEX {} ON {} {}", quote_name(name), table,
      fitting == 0 ? fmt::format("USING hash ({})", quote_name(columns[0].column))
                   : fmt::format("({})", join(std::span(columns).first(fitting), ", ", render)));
}

// A table that was renamed out of the way keeps the names of its indexes.
std::string free_name(const Target& target, const TablePlan& table, const IndexColumns& columns) {
  const std::string base = base_name(table, columns);
  std::string name = base;
  for (int n = 1; Query("SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
                        " WHERE nspname = $1::name AND relname = $2::name")
                      .text(target.settings().schema)
                      .text(name)
                      .finds_row();
       ++n) {
    name = fmt::format("{}_{}", base, n);
  }
  return name;
}

// The join of pgsink_rows, which has table names, with their pg_class rows `t` in the schema $1.
constexpr const char* kNamedTables =
    " FROM pgsink_rows JOIN pg_class t ON t.relname = c0::name"
    " AND t.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = $1::name)";

}  // namespace

std::vector<IndexColumns> source_indexes(const TablePlan& table) {
  std::vector<IndexColumns> indexes;
  if (!table.copies_indexes) return indexes;
  std::set<std::string> seen;
  const auto add = [&](const IndexColumns& columns) {
    if (seen.insert(signature_of(columns)).second) indexes.push_back(columns);
  };
  IndexColumns key;
  for (const size_t column : table.key) key.push_back({table.columns[column].name});
  const auto instance = column_index(table, ColumnPlan::Origin::Instance);
  // The primary key starts with the instance, and so is of no use to a query that names none.
  if (instance && !column_index(table, ColumnPlan::Origin::Rowid)) {
    IndexColumns key_first = key;
    key_first.push_back({table.columns[*instance].name});
    add(key_first);
  }
  seen.insert(signature_of(key));
  for (const SourceIndex& index : table.source.indexes) {
    IndexColumns columns;
    for (const Part& part : index.parts) {
      const auto column = column_index(table, part.column);
      if (column) columns.push_back({table.columns[*column].name, part.descending});
    }
    if (columns.size() == index.parts.size()) add(columns);
  }
  return indexes;
}

TargetIndexes::TargetIndexes(const Target& target, const TablePlans& tables) {
  const Rows names = table_name_rows(tables);
  Query(fmt::format(
            "SELECT c0, c.relname::text, CASE WHEN i.indisvalid AND i.indpred IS NULL AND m.amname"
            " = 'btree' THEN (SELECT string_agg('\"' || replace(coalesce(a.attname, ''), '\"',"
            " '\"\"') || '\",', '' ORDER BY k.n) FROM{} WHERE k.n <= i.indnkeyatts) END{}"
            " JOIN pg_index i ON i.indrelid = t.oid JOIN pg_class c ON c.oid = i.indexrelid"
            " JOIN pg_am m ON m.oid = c.relam",
            kIndexColumns, kNamedTables))
      .text(target.settings().schema)
      .rows(names.all())
      .run([&](RowView row) {
        by_table_.emplace(row.text(0), Index{row.text(1), row.text(2)});
      });
}

bool TargetIndexes::has(const TablePlan& table, const IndexColumns& columns) const {
  const std::string name = base_name(table, columns);
  const std::string list = signature_of(columns);
  const auto [first, last] = by_table_.equal_range(table.name);
  return std::any_of(first, last, [&](const auto& entry) {
    const Index& index = entry.second;
    // One of ours that is longer has a name and a purpose of its own.
    const bool stands_in = index.name.starts_with(kIndexPrefix) ? index.columns == list
                                                                : index.columns.starts_with(list);
    return stands_in || index.name.starts_with(name);
  });
}

std::vector<IndexColumns> TargetIndexes::missing(const TablePlan& table) const {
  // Every replicated table has at least the index of its key.
  if (!by_table_.contains(table.name)) return {};
  std::vector<IndexColumns> indexes = source_indexes(table);
  std::erase_if(indexes, [&](const IndexColumns& columns) { return has(table, columns); });
  return indexes;
}

void create_index(const Relation& relation, const std::string& name, const IndexColumns& columns,
                  size_t fitting) {
  try {
    const std::string sql = index_sql(name, relation.name, columns, fitting);
    store().subtransaction([&] {
      if (fitting > 0)
        return store().create_index(relation, std::span(columns).first(fitting), sql);
      relation.query(sql).once().run();
    });
  } catch (const StoreError& error) {
    if (error.sqlstate == sqlstate::kProgramLimit && fitting > 0) {
      return create_index(relation, name, columns, fitting - 1);
    }
    if (is_interruption(error)) throw;
    store().warn({sqlstate::kWarning,
                  fmt::format("could not build index \"{}\": {}", name, error.message),
                  "The rows are replicated without it. pgsink_migrate tries again."});
  }
}

void build_index(const Target& target, const TablePlan& table, const IndexColumns& columns) {
  lock_schema(target.settings());
  create_index(target.find(table.name).value(), free_name(target, table, columns), columns,
               columns.size());
  forget_own_indexes();
}

void mark_as_awaiting_indexes(const Target& target, const TablePlan& table) {
  if (source_indexes(table).empty()) return;
  Query(fmt::format("COMMENT ON TABLE {} IS {}",
                    qualified_name(target.settings().schema, table.name),
                    quote_literal(kAwaitingIndexes)))
      .once()
      .run();
}

void clear_awaiting_indexes(const Relation& relation) {
  relation.query(fmt::format("COMMENT ON TABLE {} IS NULL", relation.name)).once().run();
}

TablePlans tables_awaiting_indexes(const Target& target, const TablePlans& tables) {
  const Rows names = table_name_rows(tables);
  std::set<std::string> marked;
  Query(fmt::format("SELECT c0{} JOIN pg_description d ON (d.objoid, d.classoid, d.objsubid) ="
                    " (t.oid, t.tableoid, 0) WHERE d.description = $2"
                    " AND pg_has_role(t.relowner, 'USAGE')",
                    kNamedTables))
      .text(target.settings().schema)
      .text(kAwaitingIndexes)
      .rows(names.all())
      .run([&](RowView row) { marked.insert(row.text(0)); });
  TablePlans awaiting = tables;
  std::erase_if(awaiting, [&](const TablePlan* table) { return !marked.contains(table->name); });
  return awaiting;
}

std::vector<MissingIndex> missing_indexes(const Target& target, TablePlans tables) {
  for (const TablePlan* table : tables_awaiting_indexes(target, tables)) std::erase(tables, table);
  const TargetIndexes present(target, tables);
  std::vector<MissingIndex> missing;
  for (const TablePlan* table : tables) {
    for (const IndexColumns& columns : present.missing(*table)) {
      missing.push_back({table, columns,
                         index_sql(free_name(target, *table, columns),
                                   qualified_name(target.settings().schema, table->name), columns,
                                   columns.size())});
    }
  }
  return missing;
}

bool try_lock_for_index_build(const Target& target, const Relation& relation) {
  try {
    store().subtransaction([&] {
      lock_schema(target.settings());
      relation.query(fmt::format("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE NOWAIT", relation.name))
          .once()
          .run();
    });
  } catch (const StoreError& error) {
    if (error.sqlstate != sqlstate::kLockNotAvailable) throw;
    return false;
  }
  return true;
}

}  // namespace pgsink
