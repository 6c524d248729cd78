#include <fmt/core.h>

#include <algorithm>

#include "base/hash.h"
#include "base/join.h"
#include "base/quote.h"
#include "sink/layout.h"
#include "sink/table.h"

namespace pgsink {
namespace {

// Appending leaves its last page part empty, which must be a small share.
bool fill_many_pages(const Rows& rows, Picks picks) {
  constexpr size_t kManyPagesBytes = size_t{192} << 10;
  constexpr size_t kRowHeaderBytes = 28;
  constexpr size_t kFewestRows = 32;  // one large value may shrink to little
  return picks.size() >= kFewestRows &&
         (rows.arena.used() / rows.size() + kRowHeaderBytes) * picks.size() >= kManyPagesBytes;
}

}  // namespace

void TargetTable::insert(const Rows& rows, Picks picks) {
  if (picks.empty()) return;
  const PgsinkRows picked = rows.only(picks);
  if (page_load_ != nullptr) return load(rows, picks);
  if (direct_) {
    const std::vector<int> numbers = column_numbers();
    relation_.as_role([&] {
      bool appended = false;
      if (!indexes_postponed_ && fill_many_pages(rows, picks)) {
        check_host(pgsink_host_append(relation_.oid, numbers.data(), &picked, &appended));
      }
      if (appended) return;
      check_host(pgsink_host_insert(relation_.oid, numbers.data(), &picked, !indexes_postponed_));
    });
    return;
  }
  std::vector<std::string> names;
  for (size_t column = 0; column < places_.size(); ++column) names.push_back(quoted(column));
  const uint64_t inserted =
      relation_
          .query(
              fmt::format("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE SELECT * FROM pgsink_rows",
                          relation_.name, join(names, ", ")))
          .in_server_encoding()
          .rows(picked)
          .run();
  require_written(inserted, picks.size());
}

void TargetTable::update(RowView row, const std::vector<size_t>& columns) const {
  size_t parameter = 1 + plan_.key.size();
  const std::string assignments = join(columns, ", ", [&](size_t column) {
    return fmt::format("{} = ${}", quoted(column), ++parameter);
  });
  change(fmt::format("UPDATE {} SET {}", relation_.name, assignments), row, columns);
}

void TargetTable::remove(RowView row) const { change("DELETE FROM " + relation_.name, row, {}); }

// The key is bound from $2 on, and `columns` after it.
void TargetTable::change(const std::string& sql, RowView row,
                         const std::vector<size_t>& columns) const {
  size_t parameter = 1;
  const std::string same_key = join(plan_.key, "", [&](size_t column) {
    return fmt::format("{} = ${} AND ", quoted(column), ++parameter);
  });
  Query statement = query(fmt::format("{} WHERE {}", sql, same_key));
  for (const std::vector<size_t>* bound : {&plan_.key, &columns}) {
    for (const size_t column : *bound) {
      statement.datum(type(column).oid(), row.values[column], row.nulls[column]);
    }
  }
  require_written(statement.run(), 1);
}

void TargetTable::require_written(uint64_t written, uint64_t expected) const {
  if (written >= expected) return;
  throw Error(sqlstate::kNotInPrerequisiteState,
              fmt::format("a write to {} did not reach its row", relation_.name),
              "Let the table's triggers, rules and row security policies pass every row that the "
              "server's owner writes, then run the pass again.");
}

void TargetTable::index_unsettled_rows() const {
  const std::string condition = unsettled_condition(plan_);
  const std::string stem =
      fmt::format("pgsink_unsettled_{:016x}_", hash_bytes(condition + unmarked()));
  const bool wanted =
      relation_
          .query(
              "SELECT FROM pg_class t WHERE oid = $1::oid AND pg_has_role(relowner, 'USAGE')"
              " AND has_schema_privilege(relnamespace, 'CREATE') AND NOT EXISTS (SELECT FROM"
              " pg_index i WHERE indrelid = t.oid AND strpos(indexrelid::regclass::text, $2) > 0)")
          .integer(relation_.oid)
          .text(stem)
          .finds_row();
  if (!wanted) return;
  relation_
      .query(fmt::format("CREATE INDEX {}{} ON {} ({}) WHERE {} AND {}", stem, relation_.oid,
                         relation_.name, join(primary_key_of(plan_), ", ", quote_name), condition,
                         unmarked()))
      .once()
      .run();
}

void TargetTable::check_constraints_at_once() const {
  if (!relation_.has_triggers) return;
  std::vector<std::string> names;
  Query(
      "SELECT format('%s.%I', connamespace::regnamespace, conname) FROM pg_constraint"
      " WHERE condeferred AND $1::oid IN (conrelid, confrelid)")
      .integer(relation_.oid)
      .run([&](RowView row) { names.push_back(row.text(0)); });
  if (names.empty()) return;
  relation_.query(fmt::format("SET CONSTRAINTS {} IMMEDIATE", join(names, ", "))).once().run();
}

bool TargetTable::is_fault_of_row(const StoreError& error) const {
  constexpr std::string_view kNotNullViolation = "23502";
  constexpr std::string_view kCheckViolation = "23514";
  constexpr std::string_view kSequenceExhausted = "2200H";
  // A trigger's write to another table. Names can be compared only in UTF-8.
  const bool elsewhere = !error.table.empty() && error.table != plan_.name &&
                         store().session().utf8 && !relation_.has_children &&
                         error.sqlstate != sqlstate::kForeignKeyViolation;
  if (elsewhere || error.sqlstate == kSequenceExhausted) return false;
  if (error.sqlstate == kNotNullViolation && !error.column.empty()) {
    // No row can fill a column that is not replicated.
    return std::ranges::find(plan_.columns, error.column, &ColumnPlan::name) != plan_.columns.end();
  }
  // Without a constraint's name, it is a missing partition.
  if (error.sqlstate == kCheckViolation) return !error.constraint.empty();
  // A policy has hidden the row that is already there.
  if (error.sqlstate == sqlstate::kUniqueViolation && relation_.row_security) {
    return !error.constraint.ends_with("_pkey");
  }
  return error.sqlstate.starts_with("22") || error.sqlstate.starts_with("23") ||
         error.sqlstate == sqlstate::kProgramLimit;
}

}  // namespace pgsink
