#include "source/postgres/reflect.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "base/join.h"
#include "base/quote.h"
#include "source/postgres/wire.h"
#include "values/ascii.h"
#include "values/text.h"

namespace pgsink::postgres {
namespace {

constexpr std::string_view kRelations = R"(
SELECT n.nspname || '.' || c.relname, c.relname, c.oid::regclass, c.oid, c.relkind, c.relnatts,
  c.reltuples::bigint, has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE'),
  pg_has_role(c.relowner, 'USAGE'), row_security_active(c.oid),
  (SELECT concat_ws('/', r.oid, p.xmin) FROM pg_publication_rel r
   JOIN pg_publication p ON p.oid = r.prpubid WHERE r.prrelid = c.oid AND p.pubname = {}),
  c.relfilenode,
  array_to_string(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = c.oid AND c.relkind = 'r'), ' '),
  getdatabaseencoding() = 'SQL_ASCII'
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND lower((n.nspname || '.' || c.relname) COLLATE "C") = ANY (ARRAY[{}]::text[])
  OR c.relkind IN ('r', 'p') AND n.nspname = ANY (ARRAY[{}]::text[]) AND NOT (c.relispartition AND EXISTS (
    SELECT FROM pg_inherits JOIN pg_class parent ON parent.oid = inhparent
    WHERE inhrelid = c.oid AND parent.relnamespace = n.oid))
ORDER BY 1)";

// A row for each table and partition, and each column of its key.
constexpr std::string_view kTrees = R"(
WITH RECURSIVE tree(root, oid, attached) AS (
  SELECT oid, oid, '' FROM pg_class WHERE oid IN ({})
  UNION ALL
  SELECT root, inhrelid, i.xmin::text FROM tree JOIN pg_inherits i ON inhparent = tree.oid
  JOIN pg_class c ON c.oid = inhrelid AND c.relispartition)
SELECT root, c.oid, c.oid::regclass, c.relkind = 'p', c.relkind = 'r' AND c.relpersistence = 'p',
  c.relreplident, concat_ws('/', c.oid, attached, c.relfilenode), a.attname,
  (SELECT max(whole.attnum) FROM pg_attribute part JOIN pg_attribute whole USING (attname)
   WHERE c.oid <> root AND part.attrelid = c.oid AND part.atthasmissing AND whole.attrelid = root)
FROM tree JOIN pg_class c USING (oid)
LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indimmediate AND i.indisvalid
  AND CASE c.relreplident WHEN 'i' THEN i.indisreplident ELSE i.indisprimary END
LEFT JOIN unnest(i.indkey) WITH ORDINALITY k(number, place) ON k.place <= i.indnkeyatts
LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.number
ORDER BY root, c.oid, k.place)";

// `core` is the type beneath all domains and arrays. A built-in one whose values name the source's
// own objects would not read back elsewhere.
constexpr std::string_view kColumns = R"(
SELECT a.attrelid, a.attname, a.attnum, a.atttypid, a.atttypmod,
  format_type(a.atttypid, a.atttypmod),
  CASE WHEN c.oid < 10000 AND c.typtype IN ('b', 'r', 'm') AND c.typname !~ '^(reg|aclitem)'
    AND core.arrays < 2 THEN format_type(c.oid, core.typmod) ELSE 'text' END
  || CASE WHEN core.arrays > 0 AND (c.typdelim = ',' OR c.oid < 10000) THEN '[]' ELSE '' END,
  CASE core.arrays WHEN 0 THEN c.oid END, core.typmod,
  CASE WHEN t.oid >= 10000 THEN n.nspname END, t.typname, ({}),
  a.xmin, a.attgenerated = '' OR (a.attgenerated = 's' AND {}), a.atthasmissing,
  c.typname IN ('int2', 'int4', 'int8', 'float4', 'float8', 'numeric') AND core.arrays = 0
FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
JOIN pg_namespace n ON n.oid = t.typnamespace, LATERAL (
  WITH RECURSIVE layer(oid, typmod, arrays, depth) AS (
    SELECT a.atttypid, a.atttypmod, 0, 0
    UNION ALL
    SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
      CASE typtype WHEN 'd' THEN typtypmod ELSE typmod END,
      arrays + (typtype <> 'd')::int, depth + 1
    FROM layer, LATERAL (SELECT * FROM pg_type WHERE oid = layer.oid OFFSET 0) outer_type
    WHERE typtype = 'd' OR typinput = 'array_in'::regproc)
  SELECT * FROM layer ORDER BY depth DESC LIMIT 1) core
JOIN pg_type c ON c.oid = core.oid
WHERE a.attrelid IN ({}) AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attrelid, a.attnum)";

// Of the type `c`. A label that was renamed and renamed back has a new xmin.
constexpr std::string_view kDefinition = R"(
WITH RECURSIVE part(type) AS (
  SELECT c.oid WHERE c.oid >= 10000
  UNION
  SELECT within FROM part JOIN pg_type ON oid = type, unnest(ARRAY[typbasetype, typelem]
    || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid)
    || ARRAY(SELECT rngsubtype FROM pg_range WHERE type IN (rngtypid, rngmultitypid))) within
  WHERE within >= 10000)
SELECT string_agg(piece, ',' ORDER BY piece COLLATE "C") FROM part, LATERAL (
  SELECT concat_ws('/', oid, xmin) FROM pg_enum WHERE enumtypid = type
  UNION ALL
  SELECT concat_ws('/', attrelid, attnum, atttypid) FROM pg_type JOIN pg_attribute
  ON attrelid = typrelid AND attnum > 0 WHERE oid = type) pieces(piece))";

// A row for each key column of the B-tree and hash indexes that have no expression.
constexpr std::string_view kIndexes = R"(
SELECT i.indrelid, k.place, a.attname, i.indoption[k.place - 1] & 1 = 1
FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am m ON m.oid = c.relam
JOIN unnest(i.indkey) WITH ORDINALITY k(number, place) ON k.place <= i.indnkeyatts
JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.number
WHERE i.indrelid IN ({}) AND i.indisvalid AND i.indexprs IS NULL AND m.amname IN ('btree', 'hash')
ORDER BY i.indexrelid, k.place)";

using Relations = std::vector<SourceRelation>;

SourceRelation& relation_of(Relations& relations, uint32_t oid) {
  const auto found = std::ranges::find(relations, oid, &SourceRelation::oid);
  if (found == relations.end()) throw malformed("a table that was not asked for");
  return *found;
}

int32_t small(const Record& row, size_t field) { return static_cast<int32_t>(row.integer(field)); }

void add_trees(const std::vector<Record>& rows, Relations& relations) {
  const Record* previous = nullptr;
  for (const Record& row : rows) {
    SourceRelation& root = relation_of(relations, row.oid(0));
    const bool is_root = row.oid(1) == root.oid;
    const bool is_leaf = !row.flag(3);
    if (previous == nullptr || previous->oid(0) != root.oid || previous->oid(1) != row.oid(1)) {
      if (is_leaf) root.leaves.push_back({row.text(2), row.flag(4), row.text(5)[0]});
      if (!is_root) root.descendants.push_back(row.oid(1));
      if (!is_root) root.partitions += row.text(6) + ' ';
      // Only the partitions know of a default that old rows have.
      for (Attribute& column : root.columns)
        column.fills_old_rows |= column.number <= small(row, 8);
    }
    previous = &row;
    if (row.text(7).empty()) continue;
    if (is_root) root.key.push_back(row.text(7));
    if (is_leaf) root.leaves.back().key.push_back(row.text(7));
  }
}

void add_columns(const std::vector<Record>& rows, Relations& relations) {
  for (const Record& row : rows) {
    relation_of(relations, row.oid(0))
        .columns.push_back({row.text(1), small(row, 2), row.oid(3), small(row, 4), row.text(5),
                            row.text(6), row.oid(7), small(row, 8), row.text(9), row.text(10),
                            row.text(11), row.text(12), row.flag(13), row.flag(14), row.flag(15)});
  }
}

// Such a table cannot be captured, but its names must be fit for a message.
void repair_names(SourceRelation& table) {
  const auto repair = [&](std::string& name) {
    if (is_utf8(name)) return;
    name = repair_text(name);
    table.has_invalid_name = true;
  };
  for (std::string* name : {&table.name, &table.bare_name, &table.quoted}) repair(*name);
  for (Attribute& column : table.columns) repair(column.name);
}

void add_indexes(const std::vector<Record>& rows, Relations& relations) {
  for (const Record& row : rows) {
    std::vector<SourceIndex>& indexes = relation_of(relations, row.oid(0)).indexes;
    if (indexes.empty() || row.integer(1) == 1) indexes.emplace_back();
    indexes.back().parts.push_back({row.text(2), row.flag(3)});
  }
}

Relations read_relations(Connection& source, const std::vector<std::string>& names,
                         const std::string& publication, const std::vector<std::string>& schemas) {
  Relations relations;
  const std::string wanted =
      join(names, ", ", [](const auto& name) { return quote_literal(ascii::lowered(name)); });
  for (const Record& row : source.query(fmt::format(kRelations, quote_literal(publication), wanted,
                                                    join(schemas, ", ", quote_literal)))) {
    relations.push_back({row.text(0), row.text(1), row.text(2), row.oid(3), row.text(4)[0],
                         small(row, 5), row.integer(6), row.flag(7), row.flag(8), row.flag(9),
                         row.text(10), row.text(11)});
    relations.back().has_unchecked_text = row.flag(13);
    std::istringstream children(row.text(12));
    for (uint32_t child = 0; children >> child;) relations.back().children.push_back(child);
  }
  if (relations.empty()) return relations;
  const std::string oids =
      join(relations, ", ", [](const auto& relation) { return std::to_string(relation.oid); });
  const bool publishes_generated = source.version() >= kFirstToPublishGeneratedColumns;
  add_columns(source.query(fmt::format(kColumns, kDefinition, publishes_generated, oids)),
              relations);
  add_trees(source.query(fmt::format(kTrees, oids)), relations);
  add_indexes(source.query(fmt::format(kIndexes, oids)), relations);
  std::ranges::for_each(relations, repair_names);
  return relations;
}

}  // namespace

bool Attribute::has_had(std::string_view column_name) const {
  const auto is_it = [&](const std::string& other) { return same_name(other, column_name); };
  return is_it(name) || std::ranges::any_of(history.earlier_names, is_it);
}

std::string SourceRelation::schema() const {
  return name.substr(0, bare_name.empty() ? name.find('.') : name.size() - bare_name.size() - 1);
}

bool SourceRelation::is_key(const Attribute& column) const {
  return std::ranges::count(key, column.name) > 0;
}

const Attribute* SourceRelation::column(int32_t number) const {
  const auto found = std::ranges::find(columns, number, &Attribute::number);
  return found == columns.end() ? nullptr : &*found;
}

const Attribute* SourceRelation::column(std::string_view column_name) const {
  const auto found = std::ranges::find(columns, column_name, &Attribute::name);
  return found == columns.end() ? nullptr : &*found;
}

// In one snapshot, or half of an ALTER TABLE would be seen now and the rest next time.
Relations reflect(Connection& source, const std::vector<std::string>& names,
                  const std::string& publication, const std::vector<std::string>& schemas) {
  if (names.empty() && schemas.empty()) return {};
  if (source.is_in_transaction()) return read_relations(source, names, publication, schemas);
  source.begin_snapshot();
  Relations relations = read_relations(source, names, publication, schemas);
  source.query("COMMIT");
  return relations;
}

std::optional<std::string> find_schema(Connection& source, const std::string& name) {
  const std::vector<Record> found = source.query(
      fmt::format("SELECT nspname FROM pg_namespace WHERE lower(nspname COLLATE \"C\") = {}"
                  " ORDER BY nspname <> {}, nspname",
                  quote_literal(ascii::lowered(name)), quote_literal(name)));
  return found.empty() ? std::nullopt : std::optional(found[0].text(0));
}

}  // namespace pgsink::postgres
