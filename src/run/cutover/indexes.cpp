#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/join.h"
#include "base/quote.h"
#include "plan/names.h"
#include "run/cutover/table.h"

namespace pgsink::cutover {
namespace {

// The column numbers of a B-tree, each followed by a "-" if it descends, and whether it is unique.
using Shape = std::pair<std::string, bool>;

std::set<Shape> shapes_of(const Relation& relation) {
  std::set<Shape> shapes;
  Query(
      "SELECT (SELECT string_agg(n || repeat('-', o & 1), ' ' ORDER BY i) FROM"
      " unnest(indkey::int2[], indoption::int2[]) WITH ORDINALITY p(n, o, i)), indisunique"
      " FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam"
      " WHERE indrelid = $1::oid AND indpred IS NULL AND indisvalid AND amname = 'btree'")
      .integer(relation.oid)
      .run([&](RowView row) { shapes.emplace(row.text(0), row.boolean(1)); });
  return shapes;
}

// An index shares its namespace with tables and sequences here, and has 63 bytes for its name.
bool can_keep_name(const Relation& relation, const std::string& name) {
  return fit_name(name) == name &&
         !Query(
              "SELECT FROM pg_class t JOIN pg_class other USING (relnamespace)"
              " WHERE t.oid = $1::oid AND other.relname = $2::name")
              .integer(relation.oid)
              .text(name)
              .finds_row();
}

void add_index(Table& table, const IndexDefinition& index, const std::set<Shape>& present) {
  using Part = IndexDefinition::Part;
  const std::string text =
      index.sql.empty() ? fmt::format("UNIQUE ({})", join(index.parts, ", ",
                                                          [](const Part& p) { return p.column; }))
                        : index.sql;
  if (!index.is_plain) return table.steps.leave(text);
  if (std::ranges::any_of(index.parts, [&](const Part& p) { return !table.column(p.column); })) {
    return table.steps.leave(fmt::format("a column was not copied: {}", text));
  }
  // What is distinct under a collation is distinct without it, so the plain index holds.
  if (index.has_collation) table.steps.leave(fmt::format("a collation was left out: {}", text));

  const bool is_constraint = index.sql.empty();
  const auto descends = [&](const Part& part) { return part.descending && !is_constraint; };
  const std::string shape = join(index.parts, " ", [&](const Part& part) {
    return fmt::format("{}{}", table.column(part.column)->number, descends(part) ? "-" : "");
  });
  if (present.contains({shape, true}) || present.contains({shape, index.unique})) return;

  const Relation& relation = table.steps.relation();
  const std::string columns = join(index.parts, ", ", [&](const Part& part) {
    return quote_name(table.column(part.column)->name) + (descends(part) ? " DESC" : "");
  });
  table.steps.apply_or_leave(
      is_constraint
          ? table.steps.alter(fmt::format("ADD UNIQUE ({})", columns))
          : fmt::format("CREATE {}INDEX {}ON {} ({})", index.unique ? "UNIQUE " : "",
                        can_keep_name(relation, index.name) ? quote_name(index.name) + " " : "",
                        relation.name, columns));
}

}  // namespace

void add_indexes(Table& table) {
  const std::set<Shape> present = shapes_of(table.steps.relation());
  for (const IndexDefinition& index : table.definition.indexes) add_index(table, index, present);
}

}  // namespace pgsink::cutover
