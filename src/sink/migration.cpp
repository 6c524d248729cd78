#include "sink/migration.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "base/quote.h"
#include "sink/choices.h"
#include "sink/citus.h"
#include "sink/indexes.h"
#include "sink/layout.h"
#include "sink/schema_lock.h"
#include "sink/table_state.h"
#include "sink/widening.h"

namespace pgsink {
namespace {

using Action = MigrationStep::Action;

// Whether the column takes each planned value whole, or else rejects it; it must never round one.
bool can_hold(const ColumnType& present, const ColumnPlan& column) {
  const ColumnType planned = planned_type(column);
  const PgsinkType& have = present.description();
  const PgsinkType& want = planned.description();
  if (have.base_oid == want.base_oid && have.base_typmod == want.base_typmod) return true;
  if (present.form() == Type::Text) return planned.form() == Type::Text || column.text_will_do;
  return is_integer(present.form()) && is_integer(planned.form());
}

// Whether another server could claim the same rows.
bool has_rival(const Server& server) {
  const Settings& ours = server.settings;
  return std::ranges::any_of(all_servers(), [&](const Server& other) {
    return other.name() != server.name() && other.settings.schema == ours.schema &&
           (!ours.has_instance_column || other.settings.instance == ours.instance);
  });
}

// A table that is partitioned by time must have its time column in its primary key.
bool is_partitioned_by_time(const TablePlan& table, const Relation& relation) {
  std::vector<std::string> key = primary_key_of(table);
  key.push_back(table.time_column);
  return std::ranges::is_permutation(key, relation.primary_key) &&
         (relation.has_children ||
          Query("SELECT FROM pg_class WHERE oid = $1::oid AND relkind = 'p'")
              .integer(relation.oid)
              .finds_row());
}

}  // namespace

std::string_view action_name(Action action) {
  constexpr std::string_view kNames[] = {"create", "add_column", "widen",
                                         "rekey",  "blocked",    "unwanted"};
  return kNames[static_cast<size_t>(action)];
}

bool is_called(const TablePlan& table, const std::string& name) {
  return table.name == name || same_name(table.source.name, name);
}

TablePlans select_tables(const Plan& plan, const std::optional<std::vector<std::string>>& names) {
  for (const std::string& name : names.value_or(std::vector<std::string>())) {
    if (std::ranges::count(plan.absent, name) == 0 &&
        std::ranges::none_of(plan.tables, [&](const auto& t) { return is_called(t, name); })) {
      throw Error(sqlstate::kUndefinedTable,
                  fmt::format("table \"{}\" is not in the source, or is not enabled", name),
                  fmt::format("Choose from: {}.", join(plan.tables, ", ", [](const auto& table) {
                                return table.name;
                              })));
    }
  }
  TablePlans selected;
  for (const TablePlan& table : plan.tables) {
    if (!names || std::ranges::any_of(*names, [&](const auto& n) { return is_called(table, n); })) {
      selected.push_back(&table);
    }
  }
  return selected;
}

Migration::Migration(const Target& target, const TablePlans& tables) : target_(target) {
  for (const TablePlan* table : tables) {
    const std::optional<Relation>& relation = relations.emplace_back(target.find(table->name));
    if (relation) {
      compare(*table, *relation);
    } else {
      std::string ddl = create_table_sql(target.settings(), *table);
      if (target.settings().distribute) ddl += "; " + distribute_sql(target.settings(), *table);
      steps_.push_back({table, Action::Create, std::move(ddl)});
    }
  }
}

void Migration::compare(const TablePlan& table, const Relation& relation) {
  const std::vector<std::string> key = primary_key_of(table);
  const bool has_key = std::ranges::is_permutation(key, relation.primary_key) ||
                       is_partitioned_by_time(table, relation);
  const bool rekeys = !has_key && table.is_rekeyed;
  if (rekeys) {
    steps_.push_back({&table, Action::Rekey, rekeying_sql(relation, table)});
  } else if (!has_key) {
    steps_.push_back({&table, Action::Blocked,
                      fmt::format("the primary key is ({}), and the source needs ({})",
                                  join(relation.primary_key, ", "), join(key, ", "))});
  }
  for (const ColumnPlan& column : table.columns) {
    const Relation::Column* present = relation.column(column.name);
    if (rekeys && column.origin == ColumnPlan::Origin::Rowid) continue;
    if (present == nullptr) {
      steps_.push_back(
          {&table, Action::AddColumn,
           fmt::format("ALTER TABLE {} ADD COLUMN {}", relation.name, replica_column_sql(column))});
    } else if (column.is_retyped && present->type.oid() != planned_type(column).oid()) {
      steps_.push_back(
          {&table, Action::Widen,
           widening_sql(relation, *present, planned_type(column).form(), column.time_format)});
    } else if (!can_hold(present->type, column)) {
      steps_.push_back({&table, Action::Blocked,
                        fmt::format("column {} is {}, and the source needs {}", column.name,
                                    present->type.name(), planned_type(column).name())});
    }
  }
  for (const Relation::Column& present : relation.columns) {
    if (!target_column_index(table, present.name)) {
      steps_.push_back({&table, Action::Unwanted,
                        fmt::format("column {} is not replicated, and is left alone", present.name),
                        present.name});
    }
  }
}

bool Migration::has(Action action) const {
  return std::ranges::find(steps_, action, &MigrationStep::action) != steps_.end();
}

bool Migration::is_due() const {
  return has(Action::Create) || has(Action::AddColumn) || has(Action::Widen) || has(Action::Rekey);
}

void Migration::require_possible(bool may_apply) const {
  const std::string& server = target_.server().name();
  if (has(Action::Blocked)) {
    std::vector<std::string> obstacles;
    for (const MigrationStep& step : steps_) {
      if (step.action == Action::Blocked)
        obstacles.push_back(step.table->name + ": " + step.detail);
    }
    throw Error(sqlstate::kDatatypeMismatch,
                fmt::format("the target of server \"{}\" does not match its source: {}", server,
                            join(obstacles, "; ")),
                "pgsink_migrate does not make this change. Alter or rename the "
                "table, or name the column's present type under \"types\" in the config.");
  }
  if (is_due() && !may_apply) {
    throw Error(
        sqlstate::kNotInPrerequisiteState,
        fmt::format("the target of server \"{}\" lacks tables or columns that "
                    "pgsink_migrate would add",
                    server),
        fmt::format("Run {}.", target_.server().to_run(
                                   "migrate", fmt::format("SELECT * FROM pgsink_migrate({})",
                                                          quote_literal(server)))));
  }
}

void Migration::apply() const {
  if (!is_due()) return;
  // What is missing may have been excluded and dropped by a transaction that we waited for.
  const std::optional<Server> present = find_server(target_.server().oid);
  if (!present || present->options != target_.server().options)
    throw ServerAltered(target_.server().name());
  if (target_.settings().distribute && has(Action::Create)) require_citus(target_.settings());
  // Backwards, so that a table "t_pkey" has its name before the key of "t" could take it.
  std::for_each(steps_.rbegin(), steps_.rend(), [this](const MigrationStep& step) {
    if (step.action != Action::Create) return;
    Query(step.detail).once().run();
    mark_as_awaiting_indexes(target_, *step.table);
  });
  for (const MigrationStep& step : steps_) {
    if (step.action == Action::Create || step.action >= Action::Blocked) continue;
    if (step.action == Action::Widen) store().set("extra_float_digits", "1");
    target_.find(step.table->name).value().query(step.detail).once().run();
  }
}

void claim_and_migrate(const Target& target, const TablePlans& tables, bool may_migrate) {
  // The first pass to fill a table also builds its indexes. Later instances load side by side.
  const auto is_shared_work = [&](const TablePlan* table) {
    return !table->new_choices.empty() || !has_been_filled(target, table->name);
  };
  if (std::ranges::any_of(tables, is_shared_work) || has_rival(target.server()) ||
      Migration(target, tables).is_due()) {
    lock_schema(target.settings());
  }
  for (const TablePlan* table : tables) claim(target, table->name);
  const Migration migration(target, tables);
  migration.require_possible(may_migrate);
  migration.apply();
  for (const TablePlan* table : tables) store_choices(target, *table);
}

}  // namespace pgsink
