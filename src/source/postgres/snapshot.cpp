#include "source/postgres/snapshot.h"

#include <fmt/core.h>

#include "base/join.h"
#include "base/quote.h"
#include "source/postgres/history.h"
#include "source/postgres/retry.h"
#include "source/postgres/row_maker.h"
#include "source/postgres/slot.h"
#include "source/postgres/wal.h"

namespace pgsink::postgres {
namespace {

// SQL for a column's value as its type's output function spells it, which a cast may not.
std::string spelled_sql(const Attribute& column) {
  std::string name = quote_name(column.name);
  const Type form = type_for_oid(column.scalar);
  if (form == Type::Text) return name;  // which is sent as it is spelled
  if (form == Type::Other || form == Type::Bool) {
    return fmt::format("CASE num_nulls({0}) WHEN 0 THEN concat({0}) END", name);
  }
  return name + "::text";
}

std::string oid_list(const SourceRelation& table) {
  std::string oids = std::to_string(table.oid);
  for (const uint32_t oid : table.descendants) oids += fmt::format(", {}", oid);
  return oids;
}

// Whatever the snapshot, a query reads the partitions that are attached when it runs.
std::string rows_sql(const SourceRelation& table) {
  if (!table.is_partitioned()) return table.alone();
  return fmt::format("{} WHERE tableoid IN ({})", table.alone(), oid_list(table));
}

// Equal rows of a table without a key must come together, to be numbered.
std::string copy_sql(const CapturedTable& table, const std::function<bool(size_t)>& binary,
                     bool by_key) {
  std::vector<std::string> values;
  std::vector<std::string> order;
  for (const auto& [column, needs_text] : table.reads) {
    values.push_back(binary(values.size()) ? quote_name(column.name) : spelled_sql(column));
    if (!table.is_keyless()) continue;
    values.back() += " COLLATE \"C\"";
    order.push_back(std::to_string(values.size()));
  }
  if (by_key) order.push_back(std::to_string(table.cell_of(table.source.key[0]) + 1));
  return fmt::format("COPY (SELECT {} FROM {}{}{}) TO STDOUT (FORMAT binary)", join(values, ", "),
                     rows_sql(table.source), order.empty() ? "" : " ORDER BY ", join(order, ", "));
}

}  // namespace

Snapshot::Snapshot(const Login& login) : source_(login, Connection::Use::Queries) {
  source_.begin_snapshot();
}

Snapshot::Snapshot(const Login& login, const std::string& slot)
    : source_(login, Connection::Use::Replication),
      slot_(slot),
      temporary_slot_(temporary_slot_name(source_, slot)),
      timeline_(Timeline::of(source_)) {
  source_.begin_snapshot();
  source_.query("SET LOCAL lock_timeout = 0");
  source_.send(fmt::format("CREATE_REPLICATION_SLOT {} TEMPORARY LOGICAL pgoutput USE_SNAPSHOT",
                           temporary_slot_));
}

bool Snapshot::is_ready() {
  if (lsn_ != 0) return true;
  if (!source_.has_results()) return false;
  lsn_ = parse_lsn(source_.results().at(0).text(1));
  source_.query(fmt::format("SET LOCAL lock_timeout = {}", source_.lock_timeout().count()));
  return true;
}

std::string Snapshot::obstacle(Connection& other) const {
  const std::vector<Record> awaited = other.query(fmt::format(
      "SELECT transactionid, coalesce('of process ' || holder.pid, 'prepared') FROM pg_locks waiter"
      " JOIN pg_locks holder USING (transactionid)"
      " WHERE waiter.pid = {} AND NOT waiter.granted AND holder.mode = 'ExclusiveLock'",
      source_.source_pid()));
  if (awaited.empty()) return "";
  return fmt::format(
      "waiting for transaction {} ({}) to end on the source, before tables can be loaded",
      awaited[0].text(0), awaited[0].text(1));
}

// Whatever the snapshot, a query finds tables and columns by the names that they have now.
bool Snapshot::has_its_names(const SourceRelation& table) {
  const auto is_called = [&](const Attribute& column) {
    return fmt::format("({}, {})", column.number, quote_literal(column.name));
  };
  if (table.columns.empty()) return true;
  return source_
      .query_one(fmt::format(
          "SELECT to_regclass({0}) = {1} AND bool_and((pg_identify_object_as_address("
          "'pg_class'::regclass, {1}, number)).object_names[3] IS NOT DISTINCT FROM name)"
          " FROM (VALUES {2}) planned(number, name)",
          quote_literal(table.quoted), table.oid, join(table.columns, ", ", is_called)))
      .flag(0);
}

// A table that was rewritten after the snapshot was taken looks empty in it.
void Snapshot::require_unchanged(const CapturedTable& table) {
  const SourceRelation& planned = table.source;
  const std::vector<Record> moved =
      source_.query(fmt::format("SELECT FROM pg_class WHERE oid IN ({}) AND relkind = 'r'"
                                " AND relfilenode IS DISTINCT FROM pg_relation_filenode(oid)",
                                oid_list(planned)));
  std::vector<SourceRelation> seen = reflect(source_, {planned.name}, slot_);
  std::erase_if(seen, [&](const SourceRelation& other) { return other.oid != planned.oid; });
  if (!moved.empty() || seen.empty()) throw OutOfDate(planned.name);
  if (slot_.empty()) seen[0].membership = planned.membership;
  if (!is_unaltered(planned, seen[0]) || !has_its_names(planned)) throw OutOfDate(planned.name);
}

bool Snapshot::lies_in_key_order(const CapturedTable& table) {
  const SourceRelation& source = table.source;
  if (source.key.size() != 1) return false;
  return !source_
              .query(fmt::format("SELECT FROM pg_stats WHERE schemaname || '.' || tablename = {}"
                                 " AND attname = {} AND NOT inherited AND correlation > 0.99",
                                 quote_literal(source.name), quote_literal(source.key[0])))
              .empty();
}

void Snapshot::read(const CapturedTable& table, const std::function<bool(size_t)>& binary,
                    const std::function<void(const Cells&, int64_t)>& receiver, bool by_key) {
  // Rolling back to the savepoint frees the table for the source's DDL as soon as it has been read.
  altered_if_it_fails(table.source.name, [&] {
    source_.query(
        fmt::format("SAVEPOINT reading; LOCK {} IN ACCESS SHARE MODE", table.source.alone()));
  });
  require_unchanged(table);
  std::vector<size_t> texts;
  for (size_t cell = 0; cell < table.reads.size(); ++cell) {
    if (!binary(cell)) texts.push_back(cell);
  }
  source_.start_copy(copy_sql(table, binary, by_key));
  Cells cells;
  std::optional<uint64_t> previous;
  uint64_t copy = 0;
  while (const auto message = source_.read_copy()) {
    if (!parse_copy_row(*message, cells)) continue;
    if (cells.size() != table.reads.size()) throw malformed("a row of a wrong width");
    for (const size_t cell : texts) {
      if (cells[cell].form == Cell::Form::Binary) cells[cell].form = Cell::Form::Text;
    }
    if (table.is_keyless()) {
      const uint64_t content = content_hash(table, cells);
      copy = std::exchange(previous, content) == content ? copy + 1 : 0;
    }
    receiver(cells, previous ? rowid_of(*previous, copy) : 0);
  }
  source_.query("ROLLBACK TO reading; RELEASE reading");
}

void Snapshot::close(Lsn durable) {
  source_.query("COMMIT");
  source_.query("DROP_REPLICATION_SLOT " + temporary_slot_);
  const Slot slot(source_, slot_);
  if (const SlotStatus status = slot.status(); !status.active) slot.confirm(status, durable);
  await_standbys(source_, lsn_);
}

void Snapshot::close_keeping_slot() {
  source_.query("COMMIT");
  Slot(source_, slot_).drop();
  copy_slot(source_, temporary_slot_, slot_, Lifetime::Lasting);
  source_.query("DROP_REPLICATION_SLOT " + temporary_slot_);
  const Slot slot(source_, slot_);
  slot.confirm(slot.status(), lsn_);
}

}  // namespace pgsink::postgres
