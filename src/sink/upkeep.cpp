#include "sink/upkeep.h"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <functional>

#include "sink/archive.h"
#include "sink/constraints.h"
#include "sink/indexes.h"
#include "sink/retention.h"

namespace pgsink {
namespace {

constexpr int64_t kRowsOfALoad = 1000;
constexpr int64_t kRowsExpiredAtOnce = 5000;
// A sample of 1,200 rows, in a few milliseconds. Autovacuum takes the full one later.
constexpr const char* kStatisticsTarget = "4";

// Whether the inserts have doubled the table, or are a large load that has grown it by a tenth.
bool has_outgrown_statistics(const Relation& relation, int64_t inserted) {
  return Query(
             "SELECT FROM pg_class WHERE oid = $1::oid AND pg_has_role(relowner, 'USAGE')"
             " AND (reltuples <= $2 OR $2 >= greatest(reltuples / 10, $3))")
      .integer(relation.oid)
      .integer(inserted)
      .integer(kRowsOfALoad)
      .finds_row();
}

void analyze(const Target& target, const std::string& table, int64_t inserted) {
  const std::optional<Relation> relation = target.find(table);
  // Citus cannot always analyze a table in the transaction that wrote it. Its workers will.
  if (!relation || relation->distributed || !has_outgrown_statistics(*relation, inserted)) return;
  store().as_role(relation->role, [&] {
    store().set("default_statistics_target", kStatisticsTarget);
    // Whoever holds the lock is analyzing the table already, which is worth no warning.
    store().set("client_min_messages", "error");
    Query("ANALYZE (SKIP_LOCKED) " + relation->name).once().run();
  });
}

void finish_new_tables(const Target& target, const TablePlans& tables, bool builds_indexes) {
  const TablePlans awaiting = tables_awaiting_indexes(target, tables);
  if (awaiting.empty()) return;
  // The load has freed much memory, which must not count on top of what a sort takes.
  malloc_trim(0);
  const TargetIndexes indexes(target, awaiting);
  for (const TablePlan* table : awaiting) {
    const Relation relation = target.find(table->name).value();
    if (!try_lock_for_index_build(target, relation)) continue;
    for (const IndexColumns& columns : indexes.missing(*table)) {
      if (builds_indexes) build_index(target, *table, columns);
    }
    clear_awaiting_indexes(relation);
  }
}

// The tables that have an entry in the quarantine, for one of the instances.
std::set<std::string> tables_with_entries(const Target& target, const TablePlans& tables,
                                          const std::vector<std::string>& instances) {
  Rows pairs({type_oid(Type::Text), type_oid(Type::Text)});
  for (const std::string& instance : instances) {
    for (const TablePlan* table : tables) {
      const size_t row = pairs.add();
      pairs.set(row, 0, varlena_datum(instance, pairs.arena));
      pairs.set(row, 1, varlena_datum(table->name, pairs.arena));
    }
  }
  std::set<std::string> names;
  target
      .query(target.quarantine,
             "SELECT c1 FROM pgsink_rows, LATERAL (SELECT FROM {table} WHERE {instance} = c0"
             " AND table_name = c1 LIMIT 1) AS entry")
      .rows(pairs.all())
      .run([&](RowView row) { names.insert(row.text(0)); });
  return names;
}

// Repeats statements that each deal with a limited number of rows.
class Batches {
 public:
  explicit Batches(std::optional<std::chrono::milliseconds> time_limit)
      : deadline_(time_limit ? Clock::now() + *time_limit : Clock::time_point::max()) {}

  // It runs at least one, so that a backlog in one table does not starve the others.
  int64_t run(const std::function<int64_t(int64_t)>& batch) {
    for (int64_t total = 0;;) {
      const int64_t rows = batch(kRowsExpiredAtOnce);
      total += rows;
      if (rows < kRowsExpiredAtOnce) return total;
      has_backlog_ = has_backlog_ || Clock::now() > deadline_;
      if (has_backlog_) return total;
    }
  }

  bool has_backlog() const { return has_backlog_; }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point deadline_;
  bool has_backlog_ = false;
};

}  // namespace

bool Upkeep::is_due(const Pass& pass) {
  bool due = pass.is_full || has_backlog_ || was_loading_;
  for (const auto& [table, rows] : pass.inserted) {
    due |= tables_seen_.insert(table).second || rows >= kRowsOfALoad;
  }
  return due;
}

std::map<std::string, int64_t> Upkeep::run(const Target& target, const Pass& pass) {
  if (!is_due(pass)) return {};
  has_backlog_ = false;
  // This comes first, since an index build would count the rows without analyzing them.
  for (const auto& [table, rows] : pass.inserted) {
    if (rows > 0) analyze(target, table, rows);
  }
  was_loading_ = pass.is_loading;
  if (pass.is_loading) return {};
  finish_new_tables(target, pass.tables, builds_indexes);
  std::map<std::string, int64_t> removed;
  if (std::ranges::any_of(pass.tables,
                          [](const TablePlan* table) { return table->retain.has_value(); })) {
    store().as_role(store().session().user, [&] { removed = expire(target, pass); });
  }
  return removed;
}

std::map<std::string, int64_t> Upkeep::expire(const Target& target, const Pass& pass) {
  std::map<std::string, int64_t> removed;
  TablePlans tables = pass.tables;
  std::erase_if(tables, [](const TablePlan* table) { return !table->retain; });

  const std::vector<std::string> instances = own_instances(target);
  const std::set<std::string> with_entries = tables_with_entries(target, tables, instances);
  const TargetIndexes indexes(target, tables);
  // A batch must find its rows by key, however few the planner takes the table to have.
  store().set("enable_hashjoin", "off");
  store().set("enable_mergejoin", "off");
  Batches batches(pass.time_limit);
  for (const TablePlan* table : tables) {
    const std::optional<Relation> relation = target.find(table->name);
    if (!relation) continue;
    if (const auto problem = Retention::problem(*table, *relation)) warn_once(*problem);
    const std::optional<Retention> retention = Retention::of(*table, *relation);
    if (!retention) continue;
    const auto remove_expired = [&] {
      if (!indexes.has(*table, retention->index()) && try_lock_for_index_build(target, *relation)) {
        build_index(target, *table, retention->index());
      }
      int64_t rows = 0;
      for (const std::string& instance : instances) {
        rows += batches.run([&](int64_t limit) { return retention->remove_rows(instance, limit); });
        if (!with_entries.contains(table->name)) continue;
        batches.run(
            [&](int64_t limit) { return retention->remove_quarantined(target, instance, limit); });
      }
      if (rows > 0) removed[table->name] = rows;
    };
    try {
      store().subtransaction(remove_expired);
    } catch (const StoreError& error) {
      // A foreign key or a trigger that holds on to old rows must not keep out new ones.
      if (is_interruption(error)) throw;
      warn_once({error.sqlstate,
                 fmt::format("could not remove the expired rows of \"{}\": {}", table->name,
                             error.message),
                 "Remove the obstacle, or set retain: forever for this table."});
    }
  }
  has_backlog_ = batches.has_backlog();
  return removed;
}

void Upkeep::warn_once(const Error& problem) {
  if (warnings_given_.insert(problem.message).second)
    store().warn({sqlstate::kWarning, problem.message, problem.hint});
}

}  // namespace pgsink
