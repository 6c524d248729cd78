#include "store/server/server_load.h"

#include <fmt/core.h>

#include "plan/plan_lookup.h"
#include "store/server/boundary.h"
#include "store/server/column_numbers.h"
#include "store/server/loaded_keys.h"

namespace pgsink {
namespace {

// With its key, it must fit a small index entry.
constexpr size_t kLongestInstance = 500;

void reindex(const TargetTable& table, bool has_key_index) {
  std::string statements;
  Query(
      "SELECT indexrelid::regclass::text FROM pg_index WHERE indrelid = $1::oid AND NOT "
      "(indisprimary AND $2)")
      .integer(table.relation().oid)
      .boolean(has_key_index)
      .run([&](RowView row) { statements += fmt::format("REINDEX INDEX {};", row.bytes(0)); });
  if (!statements.empty()) table.relation().query(statements).once().run();
}

// Returns false if the index sorts the keys in another order than their bytes.
bool build_key_index(const TargetTable& table, LoadedKeys& keys) {
  std::vector<int> numbers = {table.column(table.plan().key[0]).number};
  if (const auto instance = column_index(table.plan(), ColumnPlan::Origin::Instance)) {
    numbers.push_back(table.column(*instance).number);
  }
  const LoadedKeys::Sorted sorted = keys.sort();
  bool built = false;
  table.relation().as_role([&] {
    check_host(pgsink_host_build_key(table.relation().oid, numbers.data(), &sorted.keys,
                                     sorted.places, &built));
  });
  return built;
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
        builds_key_index_(builds_key_index) {
    const TablePlan& plan = table.plan();
    if (table.instance().size() > kLongestInstance || plan.key.size() != 1 ||
        table.type(plan.key[0]).oid() != type_oid(Type::Text)) {
      return;
    }
    const bool has_instance = column_index(plan, ColumnPlan::Origin::Instance).has_value();
    text_keys_ = std::make_shared<LoadedKeys>(
        has_instance ? std::optional<std::string_view>(table.instance()) : std::nullopt);
  }

  void insert(const Rows& rows, Picks picks) override {
    if (picks.empty()) return;
    const PgsinkRows picked = rows.only(picks);
    std::vector<PgsinkPlace> places(picks.size());
    table_.relation().as_role(
        [&] { check_host(pgsink_host_load(pages_, numbers_.data(), &picked, places.data())); });
    const size_t key = table_.plan().key[0];
    for (size_t n = 0; text_keys_ && n < picks.size(); ++n) {
      if (!text_keys_->add(rows[picks[n]].bytes(key), places[n])) text_keys_.reset();
    }
  }

  bool runs_only_our_code() const override { return true; }

  Body finish() override {
    check_host(pgsink_host_finish_load(pages_));
    table_.refresh_storage();
    return [&table = table_, keys = std::move(text_keys_), is_built = builds_key_index_] {
      reindex(table, keys ? build_key_index(table, *keys) : is_built);
    };
  }

 private:
  TargetTable& table_;
  std::vector<int> numbers_;
  void* pages_;  // The shim frees it, at the latest with the transaction.
  bool builds_key_index_;
  std::shared_ptr<LoadedKeys> text_keys_;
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
