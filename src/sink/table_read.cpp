#include <fmt/core.h>

#include "base/join.h"
#include "sink/layout.h"
#include "sink/table.h"

namespace pgsink {

bool TargetTable::is_empty() const {
  return !query(fmt::format("SELECT FROM {} WHERE", relation_.name), "LIMIT 1").finds_row();
}

int64_t TargetTable::count_unmarked() const {
  int64_t count = 0;
  // Planned afresh, and free to read the table in its own order.
  store().as_role(store().session().user, [&] {
    store().set("enable_seqscan", "on");
    store().set("enable_bitmapscan", "on");
    query(fmt::format("SELECT count(*) FROM {} WHERE {} AND", relation_.name, unmarked()))
        .once()
        .run([&](RowView row) { count = row.integer(0); });
  });
  return count;
}

std::optional<int64_t> TargetTable::highest_key() const {
  std::optional<int64_t> highest;
  query(fmt::format("SELECT {}::bigint FROM {} t WHERE", key_list(), relation_.name),
        fmt::format("ORDER BY t.{} DESC LIMIT 1", key_list()))
      .run([&](RowView row) { highest = row.integer(0); });
  return highest;
}

void TargetTable::each_key(Which which, const Query::Receiver& receiver) const {
  const std::string in_utf8 = join(plan_.key, ", ", [&](size_t column) {
    const bool recoded = type(column).form() == Type::Text && !store().session().utf8;
    return recoded ? fmt::format("convert_to({}, 'UTF8')", quoted(column)) : quoted(column);
  });
  query(fmt::format("SELECT {}, {} FROM {} WHERE {} AND {} AND", key_list(), in_utf8,
                    relation_.name, which == Which::Unsettled ? unsettled_condition(plan_) : "true",
                    unmarked()))
      .run([&](RowView row) {
        for (size_t part = 0; part < plan_.key.size(); ++part)
          row.require_type(part, type(plan_.key[part]).oid());
        receiver(row);
      });
}

}  // namespace pgsink
