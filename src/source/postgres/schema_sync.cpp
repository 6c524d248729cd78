#include "source/postgres/schema_sync.h"

#include <algorithm>

#include "sink/migration.h"
#include "source/postgres/history.h"
#include "source/postgres/stored_definition.h"

namespace pgsink::postgres {
namespace {

bool is_worth_replaying(const CapturedTable& table, Lsn applied) {
  const SourceRelation& before = table.as_stored().source;
  const SourceRelation& now = table.source;
  if (table.is_keyless() || !is_same_table(before, now) || before.history.gone_by != 0 ||
      before.membership != now.membership || key_numbers(before) != key_numbers(now)) {
    return false;
  }
  const auto has_changes_left = [&](const Attribute& dropped) {
    return dropped.history.target_number != 0 && dropped.history.dropped_by > applied;
  };
  // Only the stream can show that a new column has had an excluded name.
  const bool may_be_excluded = now.last_number > before.last_number && !table.exclusions.empty();
  return table.plan.deletes != Deletes::Mirror || may_be_excluded ||
         std::ranges::any_of(now.history.dropped, has_changes_left);
}

}  // namespace

SchemaSync::SchemaSync(CaptureSession& session, const Target& target, const PassRequest& request,
                       const RetryHints& hints, bool has_position)
    : session_(session),
      target_(target),
      request_(request),
      hints_(hints),
      may_migrate_(request.migrate.value_or(target.settings().migrate)) {
  choose_tables();
  for (CapturedTable& captured : session.capture->tables) {
    choose_comparison(
        migrations_.emplace_back(target, captured, stored_fingerprint(session, captured.plan),
                                 request.reload != Reload::No),
        has_position);
  }
}

// There is one stream, so a table that has been loaded takes part in every pass.
void SchemaSync::choose_tables() {
  if (!request_.tables) return;
  const Plan plan = session_.capture->plan();
  const TablePlans selected = select_tables(plan, request_.tables);
  std::erase_if(session_.capture->tables, [&](const CapturedTable& captured) {
    if (std::ranges::count(selected, captured.plan.name, &TablePlan::name) > 0) return false;
    comparisons_.not_requested.insert(captured.source.oid);
    return !stored_fingerprint(session_, captured.plan);
  });
}

void SchemaSync::choose_comparison(const TableMigration& migration, bool has_position) {
  const uint32_t oid = migration.captured().source.oid;
  const bool is_asked_for =
      !has_position || hints_.to_compare.contains(oid) ||
      (request_.depth == Depth::Sweep && !comparisons_.not_requested.contains(oid));
  if (!is_asked_for && migration.stays_exact()) return;
  comparisons_.all.insert(oid);
  if (!is_asked_for && hints_.replays_before_comparing && migration.was_intact() &&
      is_worth_replaying(migration.captured(), session_.applied)) {
    comparisons_.after_replay.insert(oid);
  }
}

const std::vector<TableMigration::Step>& SchemaSync::blocking_steps(
    const TableMigration& migration) const {
  return migration.obstacles().empty() && !may_migrate_ ? migration.steps() : migration.obstacles();
}

std::optional<NeedsReload> SchemaSync::obstacle() const {
  std::vector<TableMigration::Step> steps;
  for (const TableMigration& migration : migrations_) {
    std::ranges::copy(blocking_steps(migration), std::back_inserter(steps));
  }
  if (steps.empty()) return std::nullopt;
  return cannot_follow(session_.server, steps, may_migrate_);
}

std::set<uint32_t> SchemaSync::blocked_tables() const {
  std::set<uint32_t> oids;
  for (const TableMigration& migration : migrations_) {
    if (!blocking_steps(migration).empty())
      oids.insert(migration.captured().as_stored().source.oid);
  }
  return oids;
}

void SchemaSync::apply() {
  const Capture& capture = session_.capture.value();
  TablePlans plans;
  bool is_claimed = true;
  for (const CapturedTable& captured : capture.tables) {
    plans.push_back(&captured.plan);
    is_claimed = is_claimed && stored_fingerprint(session_, captured.plan);
  }
  for (const TableMigration& migration : migrations_) migration.apply();
  const Migration additions(target_, plans);
  additions.require_possible(may_migrate_);
  if (!is_claimed || additions.is_due()) claim_and_migrate(target_, plans, may_migrate_);

  for (const CapturedTable& captured : capture.tables) {
    const uint32_t oid = captured.source.oid;
    if (comparisons_.skips_changes(oid)) continue;
    store_table_state(session_, target_, captured,
                      open_copy(target_, captured.plan).value().fingerprint());
  }
  for (const CapturedTable& captured : capture.departed) {
    plans.push_back(&captured.plan);
    store_table_state(session_, target_, captured,
                      stored_fingerprint(session_, captured.plan).value());
  }
  // These cannot be compared any more.
  for (const uint32_t oid : hints_.to_compare) end_departed_table(session_, target_, oid);
  // The stream moves on without a copy that an earlier config or instance has left.
  void_positions_except(target_, plans);
}

std::optional<int64_t> stored_fingerprint(const CaptureSession& session, const TablePlan& plan) {
  const auto state = session.states.find(plan.name);
  if (state == session.states.end() || state->second.server != session.server.name()) {
    return std::nullopt;
  }
  return state->second.fingerprint;
}

void end_departed_table(CaptureSession& session, const Target& target, uint32_t oid) {
  for (CapturedTable& table : session.capture->departed) {
    if (table.source.oid != oid) continue;
    table.source.history.gone_by = kLongAgo;
    store_table_state(session, target, table, stored_fingerprint(session, table.plan).value());
  }
}

void store_table_state(CaptureSession& session, const Target& target, const CapturedTable& captured,
                       int64_t fingerprint) {
  TableState& stored = session.states[captured.plan.name];
  TableState state = stored;
  state.server = session.server.name();
  state.fingerprint = fingerprint;
  state.anchors = store_definition(captured.source);
  if (state == stored) return;
  write_table_state(target, captured.plan, state);
  stored = std::move(state);
}

}  // namespace pgsink::postgres
