#include "source/postgres/capture_pass.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quote.h"
#include "plan/mistakes.h"
#include "sink/migration.h"
#include "sink/store.h"
#include "sink/table_contents.h"
#include "source/postgres/requirements.h"
#include "source/postgres/shape.h"
#include "source/postgres/table_copy.h"
#include "source/postgres/wal.h"

namespace pgsink::postgres {
namespace {

// How long a follower waits for a transaction on the source while it has one open on the target.
constexpr std::chrono::seconds kSnapshotPatience(1);

bool is_loaded(const TableStates& states, const CapturedTable& captured, const Server& server) {
  const auto state = states.find(captured.plan.name);
  return state != states.end() && state->second.fingerprint &&
         state->second.server == server.name();
}

Error too_late_for_snapshot(const Server& server) {
  return {
      "25001",
      fmt::format("server \"{}\" needs a snapshot of a source in this same cluster", server.name()),
      fmt::format("Run SELECT pgsink_backfill({}) first in a transaction of its own.",
                  quote_literal(server.name())),
      "The source would wait for this transaction, which has written already."};
}

}  // namespace

void require_descent(const Server& server, const CapturedTable& captured, const TableState& state) {
  const Evolution change = evolution(Shape::parse(state.anchors), captured.source);
  if (change.kind != Evolution::Kind::Broken) return;
  throw needs_reload(server.name(),
                     fmt::format("table {} has changed: {}", captured.source.name, change.reason));
}

PassResult CapturePass::run(SourceState& state) {
  read_position(state);
  std::optional<Lsn> goal;
  if (!session_.capture || request_.depth >= Depth::Full) {
    // Before the catalogs are read, which then show all the DDL that precedes it.
    if (position_ && session_.feed == nullptr) {
      const Instant now = current_instant();
      goal = visible_end(session_.source());
      session_.lag.note(now, *goal);
    }
    read_catalogs();
  }
  if (position_ && to_compare_.empty()) {
    replay(hints_.stop_before ? hints_.stop_before : goal);
  } else {
    compare();
  }
  position_->target_timeline = session_.owner().timeline();
  state.position = position_->text();
  if (status_) state.retained_wal_bytes = status_->retained_bytes;
  session_.applied = position_->applied;

  PassResult result{.unfinished = unfinished_ || hints_.stop_before.has_value()};
  result.current_at = request_.tables ? 0 : session_.lag.current_at(position_->applied);
  for (const auto& [table, tally] : tallies_) result.tables.push_back({table, tally});
  return result;
}

// A reload leaves slot and publication as they are until it has succeeded.
void CapturePass::read_position(const SourceState& state) {
  position_ = session_.adopt(state.position);
  if (request_.reload != Reload::No) position_.reset();
  if (position_) session_.owner().require_owner(*position_);
}

void CapturePass::snapshot_early(const SourceState& state) {
  read_position(state);
  read_source();
  const auto is_due = [&](const CapturedTable& table) { return must_compare(table, open(table)); };
  if (position_ && std::ranges::none_of(session_.capture->tables, is_due)) return;
  publish();
  session_.early_snapshot = std::make_unique<Snapshot>(session_.login(), session_.slot_name());
  await_snapshot();
}

void CapturePass::read_source() {
  const Server& server = session_.server;
  Connection& source = session_.source();
  session_.seen_by_capture = EndedTransactions::by_now(source);
  Capture& capture =
      session_.capture.emplace(plan_capture(source, server.settings, session_.slot_name()));
  if (!position_ && session_.early_snapshot == nullptr) {
    check_server(source, session_.slot_name(), capture.findings);
  }
  throw_errors(capture.findings, sqlstate::kNotInPrerequisiteState, "the capture");
  status_ = session_.slot().status();
  if (position_) {
    require_continuity(source, *status_, *position_);
  } else if (request_.reload == Reload::No) {
    require_no_slot(server, session_.slot_name(), *status_);
  }
  choose_tables();
}

void CapturePass::read_catalogs() {
  read_source();
  if (const auto warning = session_.slot().retention_warning(status_.value())) {
    store().warn({sqlstate::kWarning, warning->message, warning->hint});
  }
  const Server& server = session_.server;
  const Capture& capture = session_.capture.value();

  TablePlans plans;
  bool is_claimed = true;
  for (const CapturedTable& captured : capture.tables) {
    plans.push_back(&captured.plan);
    const bool loaded = is_loaded(session_.states, captured, server);
    if (loaded && position_) require_descent(server, captured, session_.states[captured.plan.name]);
    is_claimed = is_claimed && loaded;
  }
  const Migration migration(target_, plans);
  const bool may_migrate = request_.migrate.value_or(server.settings.migrate);
  migration.require_possible(may_migrate);
  if (!is_claimed || migration.is_due()) claim_and_migrate(target_, plans, may_migrate);
  // The stream moves on without a copy that an earlier config or instance has left.
  void_positions_except(target_, plans);
  publish();

  for (const CapturedTable& captured : capture.tables) {
    const std::optional<TargetTable> table = open(captured);
    if (must_compare(captured, table)) {
      to_compare_.insert(captured.source.oid);
    } else {
      store_shape(captured, *table);
      count(captured, {});
    }
  }
}

bool CapturePass::must_compare(const CapturedTable& captured,
                               const std::optional<TargetTable>& table) const {
  const uint32_t oid = captured.source.oid;
  return (request_.depth == Depth::Sweep && requested_.contains(oid)) ||
         hints_.to_compare.contains(oid) || !table || !is_in_step(captured, *table);
}

// There is one stream, so a table that has been loaded takes part in every pass.
void CapturePass::choose_tables() {
  session_.states = read_table_states(target_);
  const Plan plan = session_.capture->plan();
  const TablePlans selected = select_tables(plan, request_.tables);
  std::erase_if(session_.capture->tables, [&](const CapturedTable& captured) {
    if (std::ranges::count(selected, captured.plan.name, &TablePlan::name) == 0) {
      return !is_loaded(session_.states, captured, session_.server);
    }
    requested_.insert(captured.source.oid);
    return false;
  });
}

void CapturePass::create_publication() {
  if (request_.reload != Reload::No) {
    session_.slot().evict_reader();  // whose WAL sender the load may need
    if (status_->exists && session_.publication().oid_if_complete() != 0) return;
  }
  if (!session_.following) drop_on_abort(session_.login(), session_.slot_name());
  session_.publication().create();
  if (session_.following) session_.drop_publication_unless_used();
}

// The publication must be older than the slot, or decoding would not find it.
void CapturePass::publish() {
  if (!position_ && session_.early_snapshot == nullptr) create_publication();
  std::vector<const SourceRelation*> relations;
  std::vector<std::string> names;
  for (const CapturedTable& captured : session_.capture->tables) {
    relations.push_back(&captured.source);
    names.push_back(captured.source.name);
  }
  if (!session_.publication().set_tables(relations)) return;
  for (const SourceRelation& now : reflect(session_.source(), names, session_.slot_name())) {
    for (CapturedTable& captured : session_.capture->tables) {
      if (captured.source.oid == now.oid) captured.source.membership = now.membership;
    }
  }
}

bool CapturePass::is_in_step(const CapturedTable& captured, const TargetTable& table) const {
  if (!position_ || !is_loaded(session_.states, captured, session_.server)) return false;
  const TableState& state = session_.states.at(captured.plan.name);
  const Shape before = Shape::parse(state.anchors);
  if (evolution(before, captured.source).kind != Evolution::Kind::InStep) return false;
  if (state.fingerprint == table.fingerprint()) return true;

  TablePlan earlier = captured.plan;
  std::erase_if(earlier.columns, [&](const ColumnPlan& column) {
    return column.origin == ColumnPlan::Origin::Source &&
           captured.source.column(column.source_name)->number > before.last_number;
  });
  return state.fingerprint ==
         TargetTable(target_.settings(), earlier, table.relation()).fingerprint();
}

std::optional<TargetTable> CapturePass::open(const CapturedTable& captured) const {
  std::optional<Relation> relation = target_.find(captured.plan.name);
  const auto is_there = [&](const ColumnPlan& column) { return relation->column(column.name); };
  if (!relation || relation->primary_key.empty() ||
      !std::ranges::all_of(captured.plan.columns, is_there)) {
    return std::nullopt;
  }
  return TargetTable(target_.settings(), captured.plan, std::move(*relation));
}

void CapturePass::replay(std::optional<Lsn> goal) {
  Position& position = position_.value();
  const uint64_t transaction = store().transaction_id();
  if (session_.feed == nullptr) {
    store().make_durable(store().wal_written());
    session_.feed = std::make_unique<Feed>(session_.login(), session_.server, position,
                                           position.committed(transaction), goal.value_or(0),
                                           session_.following);
  }
  Replay replay(
      *session_.feed, position.applied, [this](uint32_t oid) { return open_stream(oid); },
      [this](const CapturedTable& captured, uint32_t xid) { recheck(captured, xid); });
  Replay::Limits limits{.goal = goal, .one_at_a_time = hints_.one_at_a_time};
  if (request_.piece && to_compare_.empty()) limits.ends = Clock::now() + *request_.piece;
  unfinished_ = !replay.run(limits);
  replay.each_stream(
      [this](TableStream& stream) { count(stream.captured(), {.written = stream.written()}); });
  position.advance(replay.applied(), transaction);
  position.last_change = std::max(position.last_change, replay.last_change());
  if (replay.last_change() != 0 && session_.feed->has_read_copy()) {
    await_standbys(session_.source(), replay.last_change());
  }
  if (session_.following && to_compare_.empty()) session_.feed->stream();
}

std::unique_ptr<TableStream> CapturePass::open_stream(uint32_t oid) const {
  const std::vector<CapturedTable>& tables = session_.capture->tables;
  const auto captured =
      std::ranges::find(tables, oid, [](const CapturedTable& table) { return table.source.oid; });
  if (captured == tables.end() || to_compare_.contains(oid)) return nullptr;
  std::optional<TargetTable> table = open(*captured);
  if (!table || table->fingerprint() != session_.states.at(captured->plan.name).fingerprint) {
    throw OutOfDate(captured->plan.name);
  }
  return std::make_unique<TableStream>(*captured, std::move(*table), target_.settings(),
                                       session_.source());
}

void CapturePass::recheck(const CapturedTable& captured, uint32_t xid) const {
  if (session_.seen_by_capture.includes(xid)) return;
  await_visible(session_.source(), xid);
  const SourceRelation& planned = captured.source;
  const std::vector<SourceRelation> seen =
      reflect(session_.source(), {planned.name}, session_.slot_name());
  const auto now = std::ranges::find(seen, planned.oid, &SourceRelation::oid);
  if (now == seen.end() || !is_unaltered(captured, *now)) throw OutOfDate(planned.name);
}

void CapturePass::await_snapshot() {
  Snapshot& snapshot = *session_.early_snapshot;
  std::string obstacle;
  for (auto next_look = Clock::now() + kSnapshotPatience; !snapshot.is_ready(); snapshot.await()) {
    if (!obstacle.empty() || Clock::now() < next_look) continue;
    next_look = Clock::now() + kSnapshotPatience;
    obstacle = snapshot.obstacle(session_.source());
    if (obstacle.empty()) continue;
    if (session_.following) throw SnapshotNotReady();
    store().notice(obstacle);
  }
}

std::unique_ptr<Snapshot> CapturePass::take_snapshot() {
  std::unique_ptr<Snapshot>& snapshot = session_.early_snapshot;
  // Another session's pass may have gone past it.
  if (snapshot != nullptr && position_ && position_->applied > snapshot->lsn()) snapshot.reset();
  if (snapshot == nullptr) {
    const bool waits_for_us = session_.shares_cluster();
    if (waits_for_us && !session_.following) throw too_late_for_snapshot(session_.server);
    snapshot = std::make_unique<Snapshot>(session_.login(), session_.slot_name());
    if (waits_for_us) throw SnapshotNotReady();
    await_snapshot();
  }
  return std::move(snapshot);
}

void CapturePass::compare() {
  const bool makes_slot = !position_;
  session_.feed.reset();  // it would time out meanwhile
  const std::unique_ptr<Snapshot> taken = take_snapshot();
  Snapshot& snapshot = *taken;
  if (makes_slot) {
    if (session_.claim_unused_publication()) drop_on_abort(session_.login(), session_.slot_name());
    position_ = {.slot = session_.slot_name(),
                 .history = snapshot.timeline().text(),
                 .publication = session_.publication().oid_if_complete(),
                 .applied = snapshot.lsn()};
  }
  require_same_timeline(session_.server.name(), *position_, snapshot.timeline());
  if (to_compare_.size() < session_.capture->tables.size()) replay(snapshot.lsn());
  session_.feed.reset();
  position_->advance(snapshot.lsn(), store().transaction_id());
  position_->last_change = snapshot.lsn();
  session_.lag.note(snapshot.begun_at(), snapshot.lsn());

  for (const CapturedTable& captured : session_.capture->tables) {
    if (!to_compare_.contains(captured.source.oid)) continue;
    TargetTable table = open(captured).value();
    if (hints_.to_empty.contains(captured.source.oid)) remove_all(table, current_instant());
    const Tally tally = copy_table(snapshot, captured, table, session_.server, false);
    store_shape(captured, table);
    count(captured, tally);
  }
  if (makes_slot) {
    // A crash that took the position back would leave the slot with no owner.
    store().commit_durably();
    if (request_.reload != Reload::No) drop_on_abort(session_.login(), session_.slot_name());
    snapshot.close_keeping_slot();
  } else {
    store().make_durable(store().wal_written());
    snapshot.close(position_->committed(store().transaction_id()));
  }
  status_ = session_.slot().status();
}

void CapturePass::store_shape(const CapturedTable& captured, const TargetTable& table) {
  TableState& stored = session_.states[captured.plan.name];
  TableState state = stored;
  state.server = session_.server.name();
  state.fingerprint = table.fingerprint();
  state.anchors = Shape::of(captured).stored();
  if (state == stored) return;
  write_table_state(target_, captured.plan, state);
  stored = std::move(state);
}

void CapturePass::count(const CapturedTable& captured, const Tally& tally) {
  const bool is_reported =
      request_.depth != Depth::Sweep || requested_.contains(captured.source.oid);
  if (is_reported) tallies_[captured.plan.name] = tally;
  if (tally.written == 0) return;
  TableState& state = session_.states.at(captured.plan.name);
  state.rows_written += tally.written;
  state.last_change_at = current_instant();
  write_table_counters(target_, captured.plan.name, state);
}

}  // namespace pgsink::postgres
