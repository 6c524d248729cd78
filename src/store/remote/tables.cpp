#include "store/remote/tables.h"

#include <fmt/core.h>

#include <memory>
#include <sstream>

#include "base/bytes.h"
#include "base/quote.h"
#include "sink/relation.h"
#include "sink/server.h"

namespace pgsink::remote {
namespace {

// LOCK would fail for a table that is absent or that the role may not use, so this skips such a
// table. The caller then reports the problem in its own words.
constexpr std::string_view kLock =
    "BEGIN IF (SELECT relkind IN ('r', 'p') AND has_table_privilege(oid, '{2}') FROM pg_class"
    " WHERE oid = to_regclass({1})) THEN LOCK TABLE {0} IN {3} MODE; END IF; END";

// One row for each column. It says what the shim's describe_relation() says.
constexpr const char* kDescribe = R"(
  WITH RECURSIVE tree (path, oid) AS (
    SELECT ARRAY[]::oid[], to_regclass($1)::oid
    UNION ALL SELECT path || inhrelid, inhrelid FROM tree JOIN pg_inherits ON inhparent = oid),
  facts AS MATERIALIZED (
    SELECT t.oid, t.relowner, t.relkind IN ('r', 'p') AS is_table,
           t.relam = 2 AND NOT (t.relrowsecurity OR t.relhasrules OR t.relispartition) AS is_heap,
           t.relrowsecurity, t.relhassubclass OR t.relhastriggers AND EXISTS (
             SELECT FROM pg_trigger WHERE tgrelid = t.oid) AS has_triggers, t.relhassubclass, parts.*,
           t.relhastriggers AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.oid AND tgisinternal
                                        AND tgname ^@ 'truncate_trigger') AS distributed,
           (SELECT indkey[0:indnkeyatts - 1] FROM pg_index WHERE indrelid = t.oid AND indisprimary) AS key
    FROM pg_class t, LATERAL (
      SELECT bool_or(NOT pg_has_role(p.relowner, t.relowner, 'USAGE')),
             string_agg(p.oid || ' ' || p.relfilenode, ' ' ORDER BY path)
      FROM tree, LATERAL (SELECT * FROM pg_class WHERE oid = tree.oid OFFSET 0) p) parts (lesser, files)
    WHERE t.oid = to_regclass($1)::oid)
  SELECT oid, relowner, is_table, is_heap, relrowsecurity, has_triggers, relhassubclass, lesser,
         attnum, atttypid, atttypmod, array_position(key, attnum), atthasdef OR attidentity <> '',
         attgenerated <> '', distributed, files, attname::text
  FROM facts LEFT JOIN pg_attribute ON attrelid = to_regclass($1)::oid AND attnum > 0 AND NOT attisdropped
  ORDER BY attnum)";
constexpr size_t kNumbersInRow = 15;

// PostgreSQL's hash_combine64(), so that both stores give a table the same fingerprint.
uint64_t storage_of(const std::string& files) {
  uint64_t hash = 0;
  std::istringstream numbers(files);
  for (uint64_t number = 0; numbers >> number;) {
    hash ^= number + 0x49a0f4dd15e5a8e3 + (hash << 54) + (hash >> 7);
  }
  return hash;
}

}  // namespace

void Tables::Description::add_row(RowView row) {
  const auto oid = [&](size_t column) { return static_cast<Oid>(row.integer(column)); };
  const auto number = [&](size_t column) { return static_cast<int>(row.integer(column)); };
  if (relation.oid == 0) {
    relation = {.oid = oid(0),
                .owner = oid(1),
                .is_table = row.boolean(2),
                .plain = row.boolean(3) && !row.boolean(5),
                .row_security = row.boolean(4),
                .has_triggers = row.boolean(5),
                .has_children = row.boolean(6),
                .distributed = row.boolean(14),
                .has_lesser_child = row.boolean(7),
                .storage = storage_of(row.text(15))};
    image = row.text(15);
  }
  for (size_t column = 0; column < kNumbersInRow; ++column)
    append_bytes(image, row.integer(column));
  append_sized(image, row.bytes(16));
  if (row.is_null(8)) return;
  relation.plain &= !row.boolean(13);
  names.push_back(row.text(16));
  // The protocol cannot carry a compressed value, so no column takes one.
  columns.push_back({.type = {.oid = oid(9), .typmod = number(10)},
                     .number = number(8),
                     .key_position = number(11),
                     .self_filling = row.boolean(12)});
}

PgsinkRelation Tables::describe(const std::string& schema, const std::string& name,
                                bool for_writing) {
  const std::string table = qualified_name(schema, name);
  const auto lock = locked_.find(table);
  const bool is_described = lock != locked_.end();
  if (!is_described || (for_writing && !lock->second)) {
    Query("DO " + quote_literal(fmt::format(kLock, table, quote_literal(table),
                                            for_writing ? "UPDATE" : "SELECT",
                                            for_writing ? "ROW EXCLUSIVE" : "ACCESS SHARE")))
        .send();
  }
  if (!is_described) {
    const auto found = std::make_shared<Description>();
    const auto add_row = [found](RowView row) { found->add_row(row); };
    Query query(kDescribe);
    query.text(table);
    if (const auto kept = described_.find(table); kept != described_.end()) {
      query.send(add_row, [found, image = kept->second.image, table](uint64_t) {
        if (found->image != image) throw ServerAltered(table);
      });
    } else {
      // An absent table cannot be locked, so another session may create it at any moment.
      if (query.run(add_row) == 0) return {};
      for (PgsinkColumn& column : found->columns) {
        domains_.erase({found->relation.oid, column.number});
        column.type = types_.describe(column.type.oid, column.type.typmod);
        const bool is_domain = column.type.oid != column.type.base_oid;
        column.self_filling |= is_domain;
        if (is_domain) domains_[{found->relation.oid, column.number}] = column.type;
      }
      described_[table] = std::move(*found);
    }
  }
  locked_[table] |= for_writing;

  Description& known = described_.at(table);
  for (size_t n = 0; n < known.columns.size(); ++n) known.columns[n].name = known.names[n].c_str();
  known.relation.column_count = static_cast<int>(known.columns.size());
  known.relation.columns = known.columns.data();
  return known.relation;
}

Oid Tables::declared_type(Oid table, int column, Oid base_oid) const {
  const auto domain = domains_.find({table, column});
  return domain != domains_.end() && domain->second.base_oid == base_oid ? domain->second.oid
                                                                         : base_oid;
}

void Tables::transaction_begins() {
  locked_.clear();
  if (!is_kept_) described_.clear();
}

void Tables::forget() {
  locked_.clear();
  described_.clear();
}

}  // namespace pgsink::remote
