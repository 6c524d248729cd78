#include "sink/digest_table.h"

namespace pgsink {

Query DigestTable::query(const Series& series, std::string_view sql) const {
  Query statement = target_.query(target_.digests, sql, series.table);
  statement.text(series.kind);
  return statement;
}

RecordStore::Records DigestTable::select(const Series& series, std::string_view order,
                                         int64_t first, int64_t last, int64_t limit) const {
  Records records;
  query(series,
        "SELECT id, content FROM {table} WHERE {instance} = $1 AND table_name = $2 AND kind = $3"
        " AND id BETWEEN $4 AND $5 ORDER BY " +
            std::string(order) + " LIMIT $6")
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

void DigestTable::write(const Series& series, const Records& records) {
  Rows stored({type_oid(Type::Int8), type_oid(Type::Bytea)});
  for (const auto& [id, bytes] : records) {
    if (bytes.empty()) {
      query(series,
            "DELETE FROM {table} WHERE {instance} = $1 AND table_name = $2 AND kind = $3"
            " AND id = $4")
          .integer(id)
          .run();
    } else {
      const size_t row = stored.add();
      stored.set(row, 0, static_cast<Datum>(id));
      stored.set(row, 1, varlena_datum(bytes, stored.arena));
    }
  }
  if (stored.size() == 0) return;
  query(series,
        "INSERT INTO {table} ({instance}, table_name, kind, id, content)"
        " SELECT $1, $2, $3, c0, c1 FROM pgsink_rows"
        " ON CONFLICT ({instance}, table_name, kind, id) DO UPDATE SET content = excluded.content")
      .rows(stored.all())
      .run();
}

void DigestTable::clear(const std::string& table) {
  target_
      .query(target_.digests, "DELETE FROM {table} WHERE {instance} = $1 AND table_name = $2",
             table)
      .run();
}

}  // namespace pgsink
