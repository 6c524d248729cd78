#include "store/server/server_load.h"

#include <fmt/core.h>

#include "store/server/boundary.h"
#include "store/server/column_numbers.h"
#include "store/server/shim/load.h"
#include "store/server/sorted_index.h"

namespace pgsink {
namespace {

// The instance name and the key must together fit into LARGEST_ENTRY of shim/tree.h.
constexpr size_t kLongestInstance = 500;

void reindex(const TargetTable& table, bool has_key_index) {
  has_key_index = has_key_index || rebuild_sorted_key(table.relation());
  std::string statements;
  Query(
      "SELECT indexrelid::regclass::text FROM pg_index WHERE indrelid = $1::oid AND NOT "
      "(indisprimary AND $2)")
      .integer(table.relation().oid)
      .boolean(has_key_index)
      .run([&](RowView row) { statements += fmt::format("REINDEX INDEX {};", row.bytes(0)); });
  if (!statements.empty()) table.relation().query(statements).once().run();
}

// Inserts with PostgreSQL's own functions, which check the table's constraints.
class HeapLoad : public FirstLoad {
 public:
  explicit HeapLoad(const TargetTable& table) : table_(table), numbers_(column_numbers(table)) {}

  void insert(const Rows& rows, Picks picks) override {
    if (picks.empty()) return;
    const PgsinkRows picked = rows.only(picks);
    table_.relation().as_role([&] {
      check_host(pgsink_host_insert(table_.relation().oid, numbers_.data(), &picked, false));
    });
  }

  bool runs_only_our_code() const override { return false; }

  Body finish() override {
    return [&table = table_] { reindex(table, false); };
  }

 private:
  const TargetTable& table_;
  std::vector<int> numbers_;
};

// Writes finished pages to new files.
class PageLoad : public FirstLoad {
 public:
  PageLoad(TargetTable& table, void* pages, bool builds_key_index)
      : table_(table),
        numbers_(column_numbers(table)),
        pages_(pages),
        builds_key_index_(builds_key_index) {}

  void insert(const Rows& rows, Picks picks) override {
    if (picks.empty()) return;
    const PgsinkRows picked = rows.only(picks);
    table_.relation().as_role(
        [&] { check_host(pgsink_host_load(pages_, numbers_.data(), &picked)); });
  }

  bool runs_only_our_code() const override { return true; }

  Body finish() override {
    check_host(pgsink_host_finish_load(pages_));
    table_.refresh_storage();
    return [&table = table_, is_built = builds_key_index_] { reindex(table, is_built); };
  }

 private:
  TargetTable& table_;
  std::vector<int> numbers_;
  void* pages_;  // The shim frees it, at the latest with the transaction.
  bool builds_key_index_;
};

}  // namespace

std::unique_ptr<FirstLoad> begin_server_load(TargetTable& table, bool keys_ascend) {
  const Oid oid = table.relation().oid;
  bool seized = false;
  table.relation().as_role([&] { check_host(pgsink_host_seize_empty(oid, &seized)); });
  if (!seized) return nullptr;
  const bool builds_key_index = keys_ascend && table.instance().size() <= kLongestInstance;
  void* pages = nullptr;
  check_host(pgsink_host_begin_load(oid, builds_key_index, &pages));
  if (pages == nullptr) return std::make_unique<HeapLoad>(table);
  return std::make_unique<PageLoad>(table, pages, builds_key_index);
}

}  // namespace pgsink
