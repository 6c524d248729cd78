#include <fmt/core.h>

#include "plan/plan_lookup.h"
#include "sink/table.h"

namespace pgsink {

PgsinkChanged TargetTable::change(Rows& rows, std::span<const PgsinkChange> changes) const {
  PgsinkChanged changed{};
  if (changes.empty()) return changed;
  if (const auto instance = column_index(plan_, ColumnPlan::Origin::Instance)) {
    const Datum name = varlena_datum(instance_, rows.arena);
    for (const PgsinkChange& change : changes) rows.set(change.row, *instance, name);
  }
  const std::vector<int> numbers = column_numbers();
  const PgsinkRows all = rows.all();
  relation_.as_role([&] {
    check_host(pgsink_host_change(relation_.oid, numbers.data(), &all, changes.data(),
                                  changes.size(), &changed));
  });
  return changed;
}

bool TargetTable::ignores_order() const {
  return !Query(
              "WITH tree AS (SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid))"
              " SELECT FROM pg_index WHERE indrelid = ANY (ARRAY(TABLE tree))"
              " AND (indisunique OR indisexclusion) AND NOT indisprimary"
              " UNION ALL SELECT FROM pg_trigger WHERE tgrelid = ANY (ARRAY(TABLE tree))"
              " UNION ALL SELECT FROM pg_rewrite WHERE ev_class = $1::oid")
              .integer(relation_.oid)
              .finds_row();
}

std::vector<size_t> TargetTable::constrained_columns() const {
  std::vector<size_t> columns;
  for (size_t column = 0; column < places_.size(); ++column) {
    const bool constrained =
        Query(
            "SELECT FROM pg_index WHERE indrelid = $1::oid AND (indisunique OR indisexclusion) AND"
            " NOT indisprimary AND ($2 = ANY (indkey) OR num_nonnulls(indexprs, indpred) > 0)")
            .integer(relation_.oid)
            .integer(stored(column).number)
            .finds_row();
    if (constrained) columns.push_back(column);
  }
  return columns;
}

uint64_t TargetTable::remove_all(Instant now) const {
  if (plan_.deletes == Deletes::Keep) return 0;
  if (!deleted_at_) return query(fmt::format("DELETE FROM {} WHERE", relation_.name)).run();
  return query(fmt::format("UPDATE {} SET {} = $2 WHERE {} AND", relation_.name,
                           quoted(*deleted_at_), unmarked()))
      .instant(now)
      .run();
}

}  // namespace pgsink
