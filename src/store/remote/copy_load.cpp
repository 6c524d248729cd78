#include "store/remote/copy_load.h"

#include <fmt/core.h>

#include "sink/look_up.h"
#include "store/remote/big_endian.h"
#include "store/remote/wire_type.h"

namespace pgsink::remote {
namespace {

// Small enough for the server to work on one piece while the next is made.
constexpr size_t kPieceBytes = size_t{64} << 10;

// Finds a row if nothing on the table can reject one of ours. Its columns drop the primary key and
// add it again, and are NULL where that would lose something of it or gain nothing.
constexpr const char* kKeyOfLoadableTable = R"(
  SELECT CASE WHEN may_go THEN format('DROP CONSTRAINT %I', conname) END,
         format('ADD CONSTRAINT %I %s', conname, pg_get_constraintdef(k.oid))
  FROM pg_constraint k JOIN pg_index i ON indexrelid = conindid JOIN pg_class c ON c.oid = conindid,
  LATERAL (SELECT pg_relation_size(conrelid) = 0 AND pg_has_role(c.relowner, 'USAGE')
           AND has_schema_privilege(c.relnamespace, 'CREATE') AND c.reloptions IS NULL
           AND c.reltablespace = 0 AND current_setting('default_tablespace') = ''
           AND NOT (indisreplident OR indisclustered)
           AND NOT EXISTS (SELECT FROM pg_description WHERE objoid IN (k.oid, c.oid)) AS may_go) key
  WHERE conrelid = $1::oid AND contype = 'p'
  AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = $1::oid AND contype = 'c')
  AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND attnotnull
                  AND attnum <> ALL (k.conkey))
  AND NOT EXISTS (
    SELECT FROM pg_index WHERE indrelid = $1::oid AND NOT indisprimary
    AND (indisunique OR indisexclusion OR indexprs IS NOT NULL OR EXISTS (
      SELECT FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey) AND attlen < 0
      AND attnum <> ALL (k.conkey)))))";

class CopyLoad : public FirstLoad {
 public:
  CopyLoad(const TargetTable& table, Session& session, std::string add_key)
      : table_(table), session_(session), add_key_(std::move(add_key)) {
    for (size_t column = 0; column < table.plan().columns.size(); ++column) {
      types_.emplace_back(table.type(column).description().base_oid);
    }
  }

  void insert(const Rows& rows, Picks picks) override {
    if (picks.empty()) return;
    // Any statement that is waited for ends the COPY, and then another begins.
    if (!session_.idle_pipeline().is_copying()) {
      table_.relation().as_role([&] {
        session_.pipeline().begin_copy(fmt::format("COPY {} ({}) FROM STDIN (FORMAT binary)",
                                                   table_.relation().name,
                                                   column_list(table_.plan())));
      });
    }
    for (const uint32_t& pick : picks) {
      const RowView row = rows[pick];
      append_big_endian(piece_, types_.size(), sizeof(int16_t));
      for (size_t column = 0; column < types_.size(); ++column) {
        types_[column].append_field(piece_, row.values[column], row.nulls[column]);
      }
      if (piece_.size() < kPieceBytes && &pick != &picks.back()) continue;
      session_.idle_pipeline().put_copy(piece_);
      piece_.clear();
    }
  }

  bool runs_only_our_code() const override { return true; }

  Body finish() override {
    store().await_sent();
    return [&table = table_, add_key = add_key_] {
      if (!add_key.empty()) table.relation().query(add_key).once().run();
    };
  }

 private:
  const TargetTable& table_;
  Session& session_;
  const std::string add_key_;
  std::vector<WireType> types_;
  std::string piece_;
};

// It gives up if anybody else is using the table, or if a view relies on the key.
bool drop_key(const Relation& relation, Session& session, const std::string& clause) {
  constexpr std::string_view kHasDependents = "2BP01";
  try {
    session.subtransaction([&] {
      relation
          .query(fmt::format("LOCK TABLE {0} NOWAIT; ALTER TABLE {0} {1}", relation.name, clause))
          .once()
          .run();
    });
    return true;
  } catch (const StoreError& error) {
    if (error.sqlstate != sqlstate::kLockNotAvailable && error.sqlstate != kHasDependents &&
        error.sqlstate != sqlstate::kInsufficientPrivilege) {
      throw;
    }
    return false;
  }
}

}  // namespace

std::unique_ptr<FirstLoad> begin_copy_load(const TargetTable& table, Session& session) {
  if (!table.is_direct()) return nullptr;
  const Relation& relation = table.relation();
  std::string drop;
  std::string add;
  const auto read_key = [&](RowView row) {
    drop = row.text(0);
    add = fmt::format("ALTER TABLE {} {}", relation.name, row.bytes(1));
  };
  if (relation.query(kKeyOfLoadableTable).integer(relation.oid).run(read_key) == 0) return nullptr;
  const bool is_dropped = !drop.empty() && drop_key(relation, session, drop);
  return std::make_unique<CopyLoad>(table, session, is_dropped ? add : "");
}

}  // namespace pgsink::remote
