#include "sink/sql_rows.h"

#include <fmt/core.h>

#include "base/join.h"
#include "sink/look_up.h"

namespace pgsink {

SqlRows::SqlRows(TargetTable& target) : table(target) {
  // A follower in the server does not wait for the disk. But a crash must not undo the positions
  // while another node keeps the rows.
  if (table.relation().distributed && !store().session().is_remote) store().commit_durably();
}

void SqlRows::look_up(const Rows& rows, Picks picks, const Found& receiver,
                      bool are_neighbours) const {
  look_up_rows(table, rows, picks, receiver, are_neighbours);
}

Store::Counted SqlRows::expecting(uint64_t rows) const {
  if (table.is_direct()) return {};
  return [name = table.relation().name, rows](uint64_t written) {
    if (written < rows) throw missed_write(name);
  };
}

void SqlRows::insert(const Rows& rows, Picks picks) {
  if (picks.empty()) return;
  table.relation()
      .query(fmt::format("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE SELECT * FROM pgsink_rows",
                         table.relation().name, column_list(table.plan())))
      .in_server_encoding()
      .rows(rows.only(picks))
      .send({}, expecting(picks.size()));
}

PgsinkChanged SqlRows::change(Rows& rows, std::span<const PgsinkChange> changes) {
  PgsinkChanged changed{};
  for (const PgsinkChange& change : changes) {
    ++(statement_for(rows[change.row], change).run() > 0 ? changed.written : changed.unfound);
  }
  return changed;
}

// The key is bound from $2 on, and the new values after it.
Query SqlRows::statement_for(RowView row, const PgsinkChange& change) const {
  std::vector<size_t> bound = table.plan().key;
  const size_t key_parts = bound.size();
  for (size_t column = 0; !change.removes && column < table.plan().columns.size(); ++column) {
    if (!change.kept[column]) bound.push_back(column);
  }
  size_t parameter = 1;
  const auto equals = [&](size_t column) {
    return fmt::format("{} = ${}", table.quoted(column), ++parameter);
  };
  const std::string same_key = join(table.plan().key, " AND ", equals);
  const std::string& name = table.relation().name;
  Query statement = table.query(
      change.removes
          ? fmt::format("DELETE FROM {} WHERE {} AND", name, same_key)
          : fmt::format("UPDATE {} SET {} WHERE {} AND", name,
                        join(std::span(bound).subspan(key_parts), ", ", equals), same_key));
  for (const size_t column : bound) {
    statement.datum(table.type(column).oid(), row.values[column], row.nulls[column]);
  }
  return statement;
}

}  // namespace pgsink
