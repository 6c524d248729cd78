#include "source/postgres/table_migration.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/join.h"
#include "base/quote.h"
#include "plan/names.h"
#include "sink/layout.h"
#include "source/postgres/history.h"
#include "source/postgres/widening.h"

namespace pgsink::postgres {
namespace {

using Origin = ColumnPlan::Origin;

// The first of name_suffix, name_suffix_2 and so on that is free.
std::string free_name(const std::string& name, std::string_view suffix,
                      const std::function<bool(const std::string&)>& is_taken) {
  std::string candidate = fit_name(fmt::format("{}_{}", name, suffix));
  for (int number = 2; is_taken(candidate); ++number) {
    candidate = fit_name(fmt::format("{}_{}_{}", name, suffix, number));
  }
  return candidate;
}

std::string rename_sql(const Relation& relation, const std::string& from, const std::string& to) {
  return fmt::format("ALTER TABLE {} RENAME COLUMN {} TO {};", relation.name, quote_name(from),
                     quote_name(to));
}

// A new type takes a column's compression method away.
std::string retype_sql(const Relation& relation, const Relation::Column& column,
                       const std::string& name, const ColumnType& type, bool keeps_values) {
  const std::string quoted = quote_name(name);
  const bool keeps_lz4 = column.lz4 && (type.form() == Type::Text || type.form() == Type::Jsonb);
  return fmt::format("ALTER TABLE {0} ALTER COLUMN {1} TYPE {2} USING {3}::{2}{4};", relation.name,
                     quoted, type.name(), keeps_values ? quoted : "NULL",
                     keeps_lz4 ? fmt::format(", ALTER COLUMN {} SET COMPRESSION lz4", quoted) : "");
}

}  // namespace

std::optional<TargetTable> open_copy(const Target& target, const TablePlan& plan) {
  std::optional<Relation> relation = target.find(plan.name);
  const auto is_there = [&](const ColumnPlan& column) { return relation->column(column.name); };
  if (!relation || relation->primary_key.empty() || !std::ranges::all_of(plan.columns, is_there)) {
    return std::nullopt;
  }
  return TargetTable(target.settings(), plan, std::move(*relation));
}

TableMigration::TableMigration(const Target& target, CapturedTable& captured,
                               std::optional<int64_t> fingerprint, bool is_reload)
    : target_(target),
      captured_(captured),
      is_reload_(is_reload),
      relation_(target.find(captured.plan.name)) {
  if (!relation_) return;
  if (fingerprint && captured.has_stored_definition) {
    const std::optional<TargetTable> table = open_copy(target, captured.as_stored().plan);
    was_intact_ = table && table->fingerprint() == fingerprint;
  }
  stays_exact_ = was_intact_ && !has_unsent_changes(captured.as_stored(), captured);
  note_dropped_columns();
  bind_columns();
  plan_renames();
  check_key();
  for (const auto& [column, present] : bound_) check_type(column, *present);
}

const ColumnPlan* TableMigration::earlier_plan_of(const ColumnPlan& column) const {
  if (!captured_.has_stored_definition) return nullptr;
  const CapturedTable& before = captured_.as_stored();
  const Attribute* old =
      predecessor(before.source, captured_.source, *captured_.source.column(column.source_name));
  const auto place = old != nullptr ? column_index(before.plan, old->name) : std::nullopt;
  return place ? &before.plan.columns[*place] : nullptr;
}

// Another server's source may not have had this DDL, and goes on writing the old columns.
bool TableMigration::is_shared() const {
  return target_.settings().has_instance_column && target_.tables &&
         target_
             .query(target_.tables,
                    "SELECT FROM {table} WHERE {instance} <> $1 AND table_name = $2"
                    " AND server <> $3",
                    captured_.plan.name)
             .text(target_.server().name())
             .finds_row();
}

bool TableMigration::holds_values(const Relation::Column& column) const {
  return open_copy(target_, captured_.as_stored().plan)
      .value()
      .query(fmt::format("SELECT FROM {} WHERE num_nulls({}) = 0 AND", relation_->name,
                         quote_name(column.name)),
             "LIMIT 1")
      .finds_row();
}

// Remembers where each newly dropped column stays in the target.
void TableMigration::note_dropped_columns() {
  const CapturedTable& before = captured_.as_stored();
  std::vector<Attribute>& dropped = captured_.source.history.dropped;
  for (const Attribute& old : before.source.columns) {
    const auto place = column_index(before.plan, old.name);
    if (!place || predecessor(captured_.source, before.source, old) != nullptr) continue;
    const Relation::Column* present = relation_->column(before.plan.columns[*place].name);
    // The user may have made room for a new column of that name already.
    if (present == nullptr || (!was_intact_ && column_index(captured_.plan, old.name))) continue;
    std::ranges::find(dropped.rbegin(), dropped.rend(), old.number, &Attribute::number)
        ->history.target_number = present->number;
  }
}

// Decides which of the target's columns each planned one is. One that is left over will be added.
void TableMigration::bind_columns() {
  const std::vector<ColumnPlan>& columns = captured_.plan.columns;
  std::vector<size_t> unbound;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].origin != Origin::Source) continue;
    const ColumnPlan* earlier = earlier_plan_of(columns[i]);
    const Relation::Column* present = earlier ? relation_->column(earlier->name) : nullptr;
    const bool is_renamed = present != nullptr && earlier->name != columns[i].name;
    // Where the target has changed too, the user may have done the renaming.
    const bool keeps_old_name =
        is_renamed && (is_shared() || (!was_intact_ && relation_->column(columns[i].name)));
    if (keeps_old_name) stays_exact_ = false;
    if (present == nullptr || keeps_old_name) {
      unbound.push_back(i);
    } else {
      bound_[i] = present;
    }
  }
  for (const size_t column : unbound) bind_by_name(column);
  for (const auto& [column, present] : bound_) {
    const Relation::Column* holder = relation_->column(columns[column].name);
    if (holder != nullptr && !is_bound(holder)) in_the_way_.push_back(holder);
  }
}

void TableMigration::bind_by_name(size_t column) {
  const Relation::Column* holder = relation_->column(captured_.plan.columns[column].name);
  if (holder == nullptr || is_bound(holder)) return;
  const auto stays_there = [&](const Attribute& dropped) {
    return dropped.history.target_number == holder->number;
  };
  if (std::ranges::any_of(captured_.source.history.dropped, stays_there) && !is_shared()) {
    return in_the_way_.push_back(holder);
  }
  bound_[column] = holder;
  if (stays_exact_ && holds_values(*holder)) stays_exact_ = false;
}

bool TableMigration::is_bound(const Relation::Column* present) const {
  return std::ranges::any_of(bound_, [&](const auto& entry) { return entry.second == present; });
}

void TableMigration::plan_renames() {
  std::set<std::string> names;
  for (const Relation::Column& column : relation_->columns) names.insert(column.name);
  const auto spare_name = [&](const std::string& name, std::string_view suffix) {
    return free_name(name, suffix, [&](const std::string& other) {
      return names.contains(other) ||
             std::ranges::count(captured_.plan.columns, other, &ColumnPlan::name) > 0;
    });
  };
  const auto rename = [&](const std::string& from, const std::string& to, std::string change) {
    steps_.push_back({std::move(change), rename_sql(*relation_, from, to)});
    names.erase(from);
    names.insert(to);
  };
  const std::string& table = captured_.source.name;
  for (const Relation::Column* holder : in_the_way_) {
    rename(holder->name, spare_name(holder->name, "dropped"),
           fmt::format("another column of {} has taken the name \"{}\"", table, holder->name));
  }
  std::vector<std::pair<std::string, std::string>> waiting;  // until their new name is free
  for (const auto& [column, present] : bound_) {
    const std::string& name = captured_.plan.columns[column].name;
    if (name == present->name) continue;
    const std::string to = names.contains(name) ? spare_name(name, "next") : name;
    rename(present->name, to,
           fmt::format(R"(column "{}" of {} was renamed to "{}")", present->name, table, name));
    if (to != name) waiting.emplace_back(to, name);
  }
  for (const auto& [from, to] : waiting) rename(from, to, "");
}

void TableMigration::block_table(std::string change) {
  const std::string name = free_name(captured_.plan.name, "old", [&](const std::string& other) {
    return Query("SELECT WHERE to_regclass($1) IS NOT NULL")
        .text(qualified_name(target_.settings().schema, other))
        .finds_row();
  });
  obstacles_ = {{std::move(change),
                 fmt::format("ALTER TABLE {} RENAME TO {};", relation_->name, quote_name(name))}};
  is_table_blocked_ = true;
}

void TableMigration::check_key() {
  const SourceRelation& before = captured_.as_stored().source;
  const SourceRelation& now = captured_.source;
  // Migration reports a key that the target had wrong from the start.
  if (is_same_table(before, now) && key_numbers(before) == key_numbers(now)) return;
  std::vector<std::string> key = primary_key_of(captured_.plan);
  for (const auto& [column, present] : bound_) {
    if (!is_key(captured_.plan, column)) continue;
    *std::ranges::find(key, captured_.plan.columns[column].name) = present->name;
  }
  if (std::ranges::is_permutation(key, relation_->primary_key)) return;
  block_table(fmt::format("the key of {} has changed", now.name));
}

void TableMigration::check_type(size_t column, const Relation::Column& present) {
  ColumnPlan& planned = captured_.plan.columns[column];
  const ColumnType wanted = planned_type(planned);
  const PgsinkType& have = present.type.description();
  if (holds(present.type, wanted)) {
    if (have.oid != wanted.oid() || have.typmod != wanted.description().typmod) {
      planned.type = present.type.name();
    }
    return;
  }
  // The user may choose a narrower column, until the source's type changes or a reload.
  const Attribute& now = *captured_.source.column(planned.source_name);
  const Attribute* old = predecessor(captured_.as_stored().source, captured_.source, now);
  const bool is_retyped = old != nullptr && (old->type != now.type || old->typmod != now.typmod);
  const bool is_text = present.type.form() == Type::Text && have.base_typmod < 0;
  const bool is_users_type = planned.type != now.declared && planned.type != now.stand_in;
  if (is_table_blocked_ || (is_text && planned.text_will_do) ||
      !(is_reload_ || (is_retyped && !is_users_type))) {
    return;
  }
  std::string change =
      is_retyped ? fmt::format("column \"{}\" of {} changed its type to {}", now.name,
                               captured_.source.name, now.declared)
                 : fmt::format("column \"{}\" of {} needs type {}, and its copy has {}", now.name,
                               captured_.source.name, wanted.name(), present.type.name());
  const bool widens = widens_to(present.type, wanted);
  if (widens && have.oid == have.base_oid) {
    steps_.push_back({change, retype_sql(*relation_, present, planned.name, wanted, true)});
  } else if (!widens && is_key(captured_.plan, column)) {
    block_table(std::move(change));
  } else if (widens || (captured_.plan.deletes == Deletes::Mirror &&
                        !target_.settings().has_instance_column)) {
    // A comparison brings back every value that this clears.
    obstacles_.push_back({change, retype_sql(*relation_, present, present.name, wanted, widens)});
  } else {
    const auto is_taken = [&](const std::string& name) { return relation_->column(name); };
    obstacles_.push_back(
        {change, rename_sql(*relation_, present.name, free_name(present.name, "old", is_taken))});
  }
}

void TableMigration::apply() const {
  for (const Step& step : steps_) {
    try {
      relation_->query(step.sql).once().run();
    } catch (const StoreError& error) {
      // PostgreSQL raises this when a view or the like depends on the column.
      if (error.sqlstate != sqlstate::kFeatureNotSupported) throw;
      throw Error(sqlstate::kNotInPrerequisiteState,
                  fmt::format("{}, and its copy cannot follow: {}", step.change, error.message),
                  "Drop what depends on the column, make it again afterwards, and run " + step.sql,
                  error.detail);
    }
    store().log(fmt::format("pgsink server \"{}\": {}", target_.server().name(), step.sql));
  }
}

void TableMigration::report(Findings& findings) const {
  const std::string& table = captured_.plan.name;
  for (const Step& step : obstacles_)
    findings.push_back({Severity::Error, table, step.change, step.sql});
  if (steps_.empty() || !obstacles_.empty()) return;
  const NeedsReload stop = cannot_follow(target_.server(), steps_, false);
  findings.push_back(target_.settings().migrate
                         ? Finding{Severity::Info, table,
                                   "the next pass runs " +
                                       join(steps_, " ", [](const Step& step) { return step.sql; })}
                         : Finding{Severity::Error, table, stop.message, stop.hint});
}

void TableMigration::plan_present_columns() {
  if (steps_.empty() && obstacles_.empty()) return;
  const auto adopt = [](ColumnPlan& planned, const Relation::Column& present) {
    planned.name = present.name;
    planned.type = present.type.name();
  };
  for (ColumnPlan& planned : captured_.plan.columns) {
    if (const Relation::Column* holder = relation_->column(planned.name)) adopt(planned, *holder);
  }
  for (const auto& [column, present] : bound_) adopt(captured_.plan.columns[column], *present);
}

NeedsReload cannot_follow(const Server& server, const std::vector<TableMigration::Step>& steps,
                          bool may_migrate) {
  std::vector<std::string> changes;
  std::vector<std::string> sql;
  for (const TableMigration::Step& step : steps) {
    if (!step.change.empty()) changes.push_back(step.change);
    sql.push_back(step.sql);
  }
  if (!may_migrate)
    sql.push_back(fmt::format("SELECT pgsink_migrate({});", quote_literal(server.name())));
  return {
      sqlstate::kNotInPrerequisiteState,
      fmt::format("server \"{}\" cannot follow its source: {}", server.name(), join(changes, "; ")),
      join(sql, " "),
      fmt::format("{}Run the SQL in the hint on the target. The next pass then compares the "
                  "table with the source, and goes on.",
                  may_migrate ? "" : "The option migrate is off. ")};
}

}  // namespace pgsink::postgres
