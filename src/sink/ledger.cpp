#include "sink/ledger.h"

#include "base/hash.h"

namespace pgsink {
namespace {

constexpr std::string_view kBlock = "block";
constexpr std::string_view kOfKind = " WHERE {instance} = $1 AND table_name = $2 AND kind = $3";

std::string_view kind_of(Ledger::List list) {
  return list == Ledger::List::Recheck ? "recheck" : "waiting";
}

int64_t id_of(const std::string& key) { return static_cast<int64_t>(hash_bytes(key)); }

Rows ledger_rows() {
  return Rows({type_oid(Type::Int8), type_oid(Type::Int8), type_oid(Type::Bytea)});
}

void add_row(Rows& rows, int64_t id, std::optional<int64_t> digest, std::string_view content) {
  const size_t row = rows.add();
  rows.set(row, 0, static_cast<Datum>(id));
  rows.set(row, 1, static_cast<Datum>(digest.value_or(0)), !digest);
  rows.set(row, 2, varlena_datum(content, rows.arena));
}

}  // namespace

Query Ledger::query(std::string_view sql, std::string_view kind) const {
  Query statement = target_.query(target_.digests, sql, table_);
  statement.text(kind);
  return statement;
}

uint64_t Ledger::add(std::string_view kind, const Rows& rows) const {
  if (rows.size() == 0) return 0;
  return query(
             "INSERT INTO {table} ({instance}, table_name, kind, id, digest, content)"
             " SELECT $1, $2, $3, c0, c1, c2 FROM pgsink_rows ON CONFLICT DO NOTHING",
             kind)
      .rows(rows.all())
      .run();
}

void Ledger::take(std::string_view kind, const std::vector<int64_t>& ids,
                  const Query::Receiver& receiver) const {
  if (ids.empty()) return;
  Rows rows = ledger_rows();
  for (const int64_t id : ids) add_row(rows, id, std::nullopt, "");
  // Spelled so that each id is one index probe, whatever the statistics say.
  query(
      "DELETE FROM {table} WHERE ctid = ANY (ARRAY(SELECT found.ctid FROM pgsink_rows,"
      " LATERAL (SELECT ctid FROM {table}" +
          std::string(kOfKind) + " AND id = c0 OFFSET 0) found)) RETURNING content",
      kind)
      .rows(rows.all())
      .run(receiver);
}

BlockDigests Ledger::digests() const {
  BlockDigests digests;
  query("SELECT id, digest FROM {table}" + std::string(kOfKind), kBlock).run([&](RowView row) {
    digests[row.integer(0)] = row.integer(1);
  });
  return digests;
}

bool Ledger::has_blocks() const {
  return query("SELECT FROM {table}" + std::string(kOfKind) + " ORDER BY id LIMIT 1", kBlock)
      .finds_row();
}

bool Ledger::add_blocks(const std::vector<Block>& blocks) const {
  Rows rows = ledger_rows();
  for (const Block& block : blocks) add_row(rows, block.id, block.digest, block.entries);
  return add(kBlock, rows) == blocks.size();
}

void Ledger::take_blocks(const std::vector<int64_t>& ids,
                         const std::function<void(std::string_view)>& receiver) const {
  take(kBlock, ids, [&](RowView row) { receiver(row.bytes(0)); });
}

std::vector<std::string> Ledger::keys(List list) const {
  std::vector<std::string> keys;
  query("SELECT content FROM {table}" + std::string(kOfKind), kind_of(list)).run([&](RowView row) {
    keys.push_back(row.text(0));
  });
  return keys;
}

void Ledger::add_keys(List list, const std::vector<std::string>& keys) const {
  Rows rows = ledger_rows();
  for (const std::string& key : keys) add_row(rows, id_of(key), std::nullopt, key);
  add(kind_of(list), rows);
}

void Ledger::remove_keys(List list, const std::vector<std::string>& keys) const {
  std::vector<int64_t> ids;
  ids.reserve(keys.size());
  for (const std::string& key : keys) ids.push_back(id_of(key));
  take(kind_of(list), ids, {});
}

void Ledger::clear() const {
  target_
      .query(target_.digests, "DELETE FROM {table} WHERE {instance} = $1 AND table_name = $2",
             table_)
      .run();
}

}  // namespace pgsink
