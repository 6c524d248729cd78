#include "store/server/server_rows.h"

#include <fmt/core.h>

#include "base/join.h"
#include "base/quote.h"
#include "plan/plan_lookup.h"
#include "store/server/boundary.h"
#include "store/server/column_numbers.h"
#include "store/server/look_up.h"
#include "store/server/server_load.h"
#include "store/server/shim/change.h"
#include "store/server/shim/load.h"

namespace pgsink {
namespace {

// Appending leaves its last page part empty, which must be a small share.
bool fill_many_pages(const Rows& rows, Picks picks) {
  constexpr size_t kManyPagesBytes = size_t{192} << 10;
  constexpr size_t kRowHeaderBytes = 28;
  constexpr size_t kFewestRows = 32;  // one large value may shrink to little
  return picks.size() >= kFewestRows &&
         (rows.arena.used() / rows.size() + kRowHeaderBytes) * picks.size() >= kManyPagesBytes;
}

class ServerRows : public TableRows {
 public:
  explicit ServerRows(TargetTable& target) : table(target) {}

  void look_up(const Rows& rows, Picks picks, const Found& receiver,
               bool are_neighbours) const override {
    look_up_rows(table, rows, picks, receiver, are_neighbours);
  }

 protected:
  TargetTable& table;
};

class DirectRows : public ServerRows {
 public:
  using ServerRows::ServerRows;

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

class SqlRows : public ServerRows {
 public:
  using ServerRows::ServerRows;

  void insert(const Rows& rows, Picks picks) override {
    if (picks.empty()) return;
    const std::string names = join(table.plan().columns, ", ", [](const ColumnPlan& column) {
      return quote_name(column.name);
    });
    const uint64_t inserted =
        table.relation()
            .query(
                fmt::format("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE SELECT * FROM pgsink_rows",
                            table.relation().name, names))
            .in_server_encoding()
            .rows(rows.only(picks))
            .run();
    require_all_written(table, picks.size() - std::min<uint64_t>(inserted, picks.size()));
  }

  PgsinkChanged change(Rows& rows, std::span<const PgsinkChange> changes) override {
    PgsinkChanged changed{};
    for (const PgsinkChange& change : changes) {
      ++(statement_for(rows[change.row], change).run() > 0 ? changed.written : changed.unfound);
    }
    return changed;
  }

  std::unique_ptr<FirstLoad> begin_load(bool /*keys_ascend*/) override { return nullptr; }

 private:
  // The key is bound from $2 on, and the new values after it.
  Query statement_for(RowView row, const PgsinkChange& change) const {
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
};

}  // namespace

std::unique_ptr<TableRows> open_server_rows(TargetTable& table) {
  if (table.is_direct()) return std::make_unique<DirectRows>(table);
  return std::make_unique<SqlRows>(table);
}

}  // namespace pgsink
