#include "store/server/server_rows.h"

#include "plan/plan_lookup.h"
#include "sink/sql_rows.h"
#include "store/server/boundary.h"
#include "store/server/column_numbers.h"
#include "store/server/server_load.h"
#include "store/server/shim/change.h"
#include "store/server/shim/load.h"

namespace pgsink {
namespace {

// Appending leaves its last page partly empty, so it pays only for rows that fill many pages.
bool fill_many_pages(const Rows& rows, Picks picks) {
  constexpr size_t kManyPagesBytes = size_t{192} << 10;
  constexpr size_t kRowHeaderBytes = 28;
  constexpr size_t kFewestRows = 32;  // one large value may shrink to little
  return picks.size() >= kFewestRows &&
         (rows.arena.used() / rows.size() + kRowHeaderBytes) * picks.size() >= kManyPagesBytes;
}

class DirectRows : public SqlRows {
 public:
  using SqlRows::SqlRows;

  void insert(const Rows& rows, Picks picks) override {
    if (picks.empty()) return;
    const PgsinkRows picked = rows.only(picks);
    const std::vector<int> numbers = column_numbers(table);
    const Oid oid = table.relation().oid;
    table.relation().as_role([&] {
      bool appended = false;
      if (fill_many_pages(rows, picks)) {
        check_host(pgsink_host_append(oid, numbers.data(), &picked, &appended));
      }
      if (!appended) check_host(pgsink_host_insert(oid, numbers.data(), &picked, true));
    });
  }

  PgsinkChanged change(Rows& rows, std::span<const PgsinkChange> changes) override {
    PgsinkChanged changed{};
    if (changes.empty()) return changed;
    if (const auto instance = column_index(table.plan(), ColumnPlan::Origin::Instance)) {
      const Datum name = varlena_datum(table.instance(), rows.arena);
      for (const PgsinkChange& change : changes) rows.set(change.row, *instance, name);
    }
    const std::vector<int> numbers = column_numbers(table);
    const PgsinkRows all = rows.all();
    table.relation().as_role([&] {
      check_host(pgsink_host_change(table.relation().oid, numbers.data(), &all, changes.data(),
                                    changes.size(), &changed));
    });
    return changed;
  }

  std::unique_ptr<FirstLoad> begin_load(bool keys_ascend) override {
    return begin_server_load(table, keys_ascend);
  }
};

}  // namespace

std::unique_ptr<TableRows> open_server_rows(TargetTable& table) {
  if (table.is_direct()) return std::make_unique<DirectRows>(table);
  return std::make_unique<SqlRows>(table);
}

}  // namespace pgsink
