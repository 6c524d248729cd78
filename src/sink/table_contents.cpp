#include "sink/table_contents.h"

#include <fmt/core.h>

#include "base/hash.h"
#include "base/join.h"
#include "base/quote.h"
#include "sink/layout.h"
#include "sink/look_up.h"
#include "sink/schema_lock.h"

namespace pgsink {

Query first_row_query(const TargetTable& table) {
  return table.query(fmt::format("SELECT FROM {} WHERE", table.relation().name), "LIMIT 1");
}

bool is_empty(const TargetTable& table) { return !first_row_query(table).finds_row(); }

int64_t count_unmarked(const TargetTable& table) {
  int64_t count = 0;
  // Planned afresh, and free to read the table in its own order.
  store().as_role(store().session().user, [&] {
    store().set("enable_seqscan", "on");
    store().set("enable_bitmapscan", "on");
    table
        .query(fmt::format("SELECT count(*) FROM {} WHERE {} AND", table.relation().name,
                           table.unmarked_condition()))
        .once()
        .run([&](RowView row) { count = row.integer(0); });
  });
  return count;
}

std::optional<int64_t> highest_key(const TargetTable& table) {
  std::optional<int64_t> highest;
  table
      .query(
          fmt::format("SELECT {}::bigint FROM {} t WHERE", table.key_list(), table.relation().name),
          fmt::format("ORDER BY t.{} DESC LIMIT 1", table.key_list()))
      .run([&](RowView row) { highest = row.integer(0); });
  return highest;
}

void each_key(const TargetTable& table, WhichRows which, const Query::Receiver& receiver) {
  const std::string in_utf8 = join(table.plan().key, ", ", [&](size_t column) {
    const bool recoded = table.type(column).form() == Type::Text && !store().session().utf8;
    return recoded ? fmt::format("convert_to({}, 'UTF8')", table.quoted(column))
                   : table.quoted(column);
  });
  table
      .query(fmt::format("SELECT {}, {} FROM {} WHERE {} AND {} AND", table.key_list(), in_utf8,
                         table.relation().name,
                         which == WhichRows::Unsettled ? unsettled_condition(table.plan()) : "true",
                         table.unmarked_condition()))
      .run([&](RowView row) {
        for (size_t part = 0; part < table.plan().key.size(); ++part)
          require_type(row, part, table.type(table.plan().key[part]));
        receiver(row);
      });
}

uint64_t remove_all(const TargetTable& table, Instant now) {
  if (table.plan().deletes == Deletes::Keep) return 0;
  if (!table.deleted_at())
    return table.query(fmt::format("DELETE FROM {} WHERE", table.relation().name)).run();
  return table
      .query(fmt::format("UPDATE {} SET {} = $2 WHERE {} AND", table.relation().name,
                         table.quoted(*table.deleted_at()), table.unmarked_condition()))
      .instant(now)
      .run();
}

void index_unsettled_rows(const TargetTable& table) {
  const std::string condition = unsettled_condition(table.plan());
  const std::string stem =
      fmt::format("pgsink_unsettled_{:016x}_", hash_bytes(condition + table.unmarked_condition()));
  const bool wanted =
      table.relation()
          .query(
              "SELECT FROM pg_class t WHERE oid = $1::oid AND pg_has_role(relowner, 'USAGE')"
              " AND has_schema_privilege(relnamespace, 'CREATE') AND NOT EXISTS (SELECT FROM"
              " pg_index i WHERE indrelid = t.oid AND strpos(indexrelid::regclass::text, $2) > 0)")
          .integer(table.relation().oid)
          .text(stem)
          .finds_row();
  if (!wanted) return;
  lock_schema({.schema = table.schema()});
  table.relation()
      .query(fmt::format("CREATE INDEX {}{} ON {} ({}) WHERE {} AND {}", stem, table.relation().oid,
                         table.relation().name,
                         join(primary_key_of(table.plan()), ", ", quote_name), condition,
                         table.unmarked_condition()))
      .once()
      .run();
}

}  // namespace pgsink
