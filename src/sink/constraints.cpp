#include "sink/constraints.h"

#include <fmt/core.h>

#include "base/join.h"
#include "sink/layout.h"

namespace pgsink {

bool ignores_order(const TargetTable& table) {
  return !Query(
              "WITH tree AS (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid))"
              " SELECT FROM pg_index WHERE indrelid = ANY (ARRAY(TABLE tree))"
              " AND (indisunique OR indisexclusion) AND NOT indisprimary"
              " UNION ALL SELECT FROM pg_trigger WHERE tgrelid = ANY (ARRAY(TABLE tree))"
              " UNION ALL SELECT FROM pg_rewrite WHERE ev_class = $1::oid")
              .integer(table.relation().oid)
              .finds_row();
}

std::vector<size_t> constrained_columns(const TargetTable& table) {
  std::vector<size_t> columns;
  for (size_t column = 0; column < table.plan().columns.size(); ++column) {
    const bool constrained =
        Query(
            "SELECT FROM pg_index WHERE indrelid = $1::oid AND (indisunique OR indisexclusion) AND"
            " NOT indisprimary AND ($2 = ANY (indkey) OR num_nonnulls(indexprs, indpred) > 0)")
            .integer(table.relation().oid)
            .integer(table.column(column).number)
            .finds_row();
    if (constrained) columns.push_back(column);
  }
  return columns;
}

bool cascades_updates(const TargetTable& table) {
  return Query("SELECT FROM pg_constraint WHERE confrelid = $1::oid AND confupdtype = 'c'")
      .integer(table.relation().oid)
      .finds_row();
}

void check_constraints_at_once(const TargetTable& table) {
  if (!table.relation().has_triggers) return;
  std::vector<std::string> names;
  Query(
      "SELECT format('%s.%I', connamespace::regnamespace, conname) FROM pg_constraint"
      " WHERE condeferred AND $1::oid IN (conrelid, confrelid)")
      .integer(table.relation().oid)
      .run([&](RowView row) { names.push_back(row.text(0)); });
  if (names.empty()) return;
  table.relation()
      .query(fmt::format("SET CONSTRAINTS {} IMMEDIATE", join(names, ", ")))
      .once()
      .run();
}

bool is_interruption(const Error& error) {
  return error.sqlstate == sqlstate::kLockNotAvailable || error.sqlstate.starts_with("57") ||
         error.sqlstate.starts_with("40") || error.sqlstate.starts_with("08");
}

bool is_fault_of_row(const TargetTable& table, const StoreError& error) {
  constexpr std::string_view kNotNullViolation = "23502";
  constexpr std::string_view kCheckViolation = "23514";
  constexpr std::string_view kSequenceExhausted = "2200H";
  // A trigger's write to another table. Names can be compared only in UTF-8.
  const bool elsewhere = !error.table.empty() && error.table != table.plan().name &&
                         store().session().utf8 && !table.relation().has_children &&
                         error.sqlstate != sqlstate::kForeignKeyViolation;
  if (elsewhere || error.sqlstate == kSequenceExhausted) return false;
  if (error.sqlstate == kNotNullViolation && !error.column.empty()) {
    // No row can fill a column that is not replicated.
    return target_column_index(table.plan(), error.column).has_value();
  }
  // Without a constraint's name, it is a missing partition. Citus does not pass the name on.
  if (error.sqlstate == kCheckViolation) {
    return !error.constraint.empty() ||
           (table.relation().distributed && !table.relation().has_children);
  }
  // A policy has hidden the row that is already there.
  if (error.sqlstate == sqlstate::kUniqueViolation && table.relation().row_security) {
    return !error.constraint.ends_with("_pkey");
  }
  return error.sqlstate.starts_with("22") || error.sqlstate.starts_with("23") ||
         error.sqlstate == sqlstate::kProgramLimit;
}

}  // namespace pgsink
