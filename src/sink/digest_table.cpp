#include "sink/digest_table.h"

namespace pgsink {
namespace {

constexpr size_t kMostUnwrittenBytes = size_t{1} << 20;

// While a long transaction holds back vacuum, the index keeps every version of a record. Searching
// it backwards meets the newest one first.
constexpr std::string_view kWrite =
    "WITH given AS MATERIALIZED (SELECT *, (SELECT ctid FROM {table} WHERE {instance} = $1"
    " AND table_name = name AND kind = c1 AND id BETWEEN c2 AND c2 ORDER BY id DESC LIMIT 1)"
    " AS place FROM (SELECT *, convert_from(c0, 'UTF8') COLLATE \"default\" AS name"
    " FROM pgsink_rows) named),"
    " updated AS (UPDATE {table} t SET content = c3 FROM given WHERE t.ctid = place AND c3 <> ''),"
    " deleted AS (DELETE FROM {table} t USING given WHERE t.ctid = place AND c3 = '')"
    " INSERT INTO {table} ({instance}, table_name, kind, id, content)"
    " SELECT $1, name, c1, c2, c3 FROM given WHERE place IS NULL AND c3 <> ''";
// A load writes only records that cannot be there yet, and this takes half the time.
constexpr std::string_view kInsert =
    "INSERT INTO {table} ({instance}, table_name, kind, id, content)"
    " SELECT $1, convert_from(c0, 'UTF8'), c1, c2, c3 FROM pgsink_rows WHERE c3 <> ''";

}  // namespace

RecordStore::Records DigestTable::select(const Series& series, std::string_view order,
                                         int64_t first, int64_t last, int64_t limit) {
  if (unwritten_.lower_bound({series, first}) != unwritten_.upper_bound({series, last})) flush();
  Records records;
  target_
      .query(target_.digests,
             "SELECT id, content FROM {table} WHERE {instance} = $1 AND table_name = $2"
             " AND kind = $3 AND id BETWEEN $4 AND $5 ORDER BY " +
                 std::string(order) + " LIMIT $6",
             series.table)
      .text(series.kind)
      .integer(first)
      .integer(last)
      .integer(limit)
      .run([&](RowView row) {
        records.push_back({row.integer(0), row.text(1)});
      });
  return records;
}

RecordStore::Records DigestTable::read(const Series& series, int64_t first, int64_t last,
                                       int64_t limit) {
  return select(series, "id", first, last, limit);
}

RecordStore::Records DigestTable::read_last(const Series& series, int64_t first, int64_t last) {
  return select(series, "id DESC", first, last, 1);
}

bool DigestTable::read_all(size_t most_bytes, const Receiver& receiver) {
  flush();
  const bool are_too_many =
      target_
          .query(target_.digests,
                 "SELECT FROM {table} WHERE {instance} = $1 HAVING sum(length(content)) > $2")
          .text(target_.settings().instance)
          .integer(most_bytes)
          .finds_row();
  if (are_too_many) return false;
  target_
      .query(target_.digests,
             "SELECT table_name, kind, id, content FROM {table} WHERE {instance} = $1")
      .text(target_.settings().instance)
      .run([&](RowView row) {
        receiver({row.text(0), row.text(1)}, {row.integer(2), row.text(3)});
      });
  return true;
}

void DigestTable::write(const Series& series, const Records& records) {
  for (const auto& [id, bytes] : records) {
    unwritten_[{series, id}] = bytes;
    unwritten_bytes_ += sizeof id + bytes.size();
  }
  if (unwritten_bytes_ > kMostUnwrittenBytes) flush();
}

bool DigestTable::is_new(const Series& series, int64_t id) const {
  const auto highest = highest_stored_.find(series);
  return cleared_.contains(series.table) &&
         (highest == highest_stored_.end() || id > highest->second);
}

void DigestTable::flush() {
  if (unwritten_.empty()) return;
  Rows rows(
      {type_oid(Type::Bytea), type_oid(Type::Text), type_oid(Type::Int8), type_oid(Type::Bytea)});
  bool are_all_new = true;
  for (const auto& [key, bytes] : unwritten_) {
    if (is_new(key.first, key.second)) {
      highest_stored_[key.first] = key.second;
    } else {
      are_all_new = false;
    }
    const size_t row = rows.add();
    rows.set(row, 0, varlena_datum(key.first.table, rows.arena));
    rows.set(row, 1, varlena_datum(key.first.kind, rows.arena));
    rows.set(row, 2, static_cast<Datum>(key.second));
    rows.set(row, 3, varlena_datum(bytes, rows.arena));
  }
  unwritten_.clear();
  unwritten_bytes_ = 0;
  target_.query(target_.digests, are_all_new ? kInsert : kWrite)
      .text(target_.settings().instance)
      .rows(rows.all())
      .send();
}

void DigestTable::clear(const std::string& table) {
  std::erase_if(unwritten_, [&](const auto& record) { return record.first.first.table == table; });
  std::erase_if(highest_stored_, [&](const auto& series) { return series.first.table == table; });
  cleared_.insert(table);
  target_
      .query(target_.digests, "DELETE FROM {table} WHERE {instance} = $1 AND table_name = $2",
             table)
      .send();
}

}  // namespace pgsink
