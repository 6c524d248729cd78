#include "source/postgres/capture_pass.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quote.h"
#include "plan/mistakes.h"
#include "sink/migration.h"
#include "sink/store.h"
#include "sink/table_contents.h"
#include "source/postgres/admission.h"
#include "source/postgres/shape.h"
#include "source/postgres/table_copy.h"
#include "source/postgres/wal.h"

namespace pgsink::postgres {
namespace {

bool is_loaded(const TableStates& states, const CapturedTable& captured, const Server& server) {
  const auto state = states.find(captured.plan.name);
  return state != states.end() && state->second.fingerprint &&
         state->second.server == server.name();
}

}  // namespace

TooLateForSnapshot::TooLateForSnapshot(const Server& server)
    : Error("25001",
            fmt::format("server \"{}\" needs a snapshot of a source in this same cluster",
                        server.name()),
            fmt::format("Run SELECT pgsink_backfill({}) first in a transaction of its own.",
                        quote_literal(server.name())),
            "The source would wait for this transaction, which has written already.") {}

void require_descent(const Server& server, const CapturedTable& captured, const TableState& state) {
  const Evolution change = evolution(Shape::parse(state.anchors), captured.source);
  if (change.kind != Evolution::Kind::Broken) return;
  throw needs_reload(
      server.name(), fmt::format("table {} has changed: {}", captured.source.name, change.reason),
      fmt::format("Alter or drop the target's table \"{}\" to match. ", captured.plan.name));
}

PassResult CapturePass::run(SourceState& state) {
  if (request_.reload == Reload::No) position_ = Position::parse(state.position);
  std::optional<Lsn> goal;
  if (!link_.capture || request_.depth >= Depth::Full) {
    // Before the survey, which then sees all the DDL that precedes it.
    if (position_ && link_.feed == nullptr) goal = visible_end(link_.source());
    survey();
  }
  if (to_compare_.empty()) {
    replay(lessons_.stop_before ? lessons_.stop_before : goal);
  } else {
    compare();
  }
  state.position = position_.value().text();
  if (status_) state.retained_wal_bytes = status_->retained_bytes;
  link_.applied = position_->applied;

  PassResult result{.unfinished = unfinished_ || lessons_.stop_before.has_value()};
  for (const auto& [table, tally] : tallies_) result.tables.push_back({table, tally});
  return result;
}

void CapturePass::snapshot_early(const SourceState& state) {
  if (request_.reload == Reload::No) {
    position_ = Position::parse(state.position);
  } else {
    link_.slot().drop();
  }
  read_source();
  const auto is_due = [&](const CapturedTable& table) { return must_compare(table, open(table)); };
  if (std::ranges::none_of(link_.capture->tables, is_due)) return;
  link_.feed.reset();
  publish();
  link_.early_snapshot = std::make_unique<Snapshot>(link_.login(), link_.slot_name);
}

void CapturePass::read_source() {
  const Server& server = link_.server;
  Capture& capture =
      link_.capture.emplace(plan_capture(link_.source(), server.settings, link_.slot_name));
  if (!position_ && link_.early_snapshot == nullptr) {
    admit_server(link_.source(), link_.login(), link_.slot_name, capture.findings);
  }
  throw_errors(capture.findings, sqlstate::kNotInPrerequisiteState, "the capture");
  status_ = link_.slot().status();
  link_.slot().require_continuity(*status_, position_);
  choose_tables();
}

void CapturePass::survey() {
  read_source();
  if (const auto warning = link_.slot().retention_warning(status_.value())) {
    store().warn({sqlstate::kWarning, warning->message, warning->hint});
  }
  const Server& server = link_.server;
  const Capture& capture = link_.capture.value();

  TablePlans plans;
  bool is_claimed = true;
  for (const CapturedTable& captured : capture.tables) {
    plans.push_back(&captured.plan);
    const bool loaded = is_loaded(link_.states, captured, server);
    if (loaded && position_) require_descent(server, captured, link_.states[captured.plan.name]);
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
         lessons_.to_compare.contains(oid) || !table || !is_in_step(captured, *table);
}

// There is one stream, so a table that has been loaded takes part in every pass.
void CapturePass::choose_tables() {
  link_.states = read_table_states(target_);
  const Plan plan = link_.capture->plan();
  const TablePlans selected = select_tables(plan, request_.tables);
  std::erase_if(link_.capture->tables, [&](const CapturedTable& captured) {
    if (std::ranges::count(selected, captured.plan.name, &TablePlan::name) == 0) {
      return !is_loaded(link_.states, captured, link_.server);
    }
    requested_.insert(captured.source.oid);
    return false;
  });
}

// The publication must be older than the slot, or decoding would not find it.
void CapturePass::publish() {
  if (!position_ && link_.early_snapshot == nullptr) {
    drop_on_abort(link_.login(), link_.slot_name);
    link_.slot().create_publication();
  }
  std::vector<const SourceRelation*> relations;
  std::vector<std::string> names;
  for (const CapturedTable& captured : link_.capture->tables) {
    relations.push_back(&captured.source);
    names.push_back(captured.source.name);
  }
  if (!link_.slot().publish(relations)) return;
  for (const SourceRelation& now : reflect(link_.source(), names, link_.slot_name)) {
    for (CapturedTable& captured : link_.capture->tables) {
      if (captured.source.oid == now.oid) captured.source.membership = now.membership;
    }
  }
}

bool CapturePass::is_in_step(const CapturedTable& captured, const TargetTable& table) const {
  if (!position_ || !is_loaded(link_.states, captured, link_.server)) return false;
  const TableState& state = link_.states.at(captured.plan.name);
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
  if (link_.feed == nullptr) {
    store().make_durable(store().wal_written());
    link_.feed =
        std::make_unique<Feed>(link_.login(), link_.server, position,
                               position.committed(transaction), goal.value_or(0), link_.following);
  }
  Replay replay(
      *link_.feed, position.applied, [this](uint32_t oid) { return open_stream(oid); },
      [this](const CapturedTable& captured) { recheck(captured); });
  Replay::Limits limits{.goal = goal, .one_at_a_time = lessons_.one_at_a_time};
  if (request_.piece && to_compare_.empty()) limits.ends = Clock::now() + *request_.piece;
  unfinished_ = !replay.run(limits);
  replay.each_stream(
      [this](TableStream& stream) { count(stream.captured(), {.written = stream.written()}); });
  position.advance(replay.applied(), transaction);
  if (link_.following && to_compare_.empty()) link_.feed->stream();
}

std::unique_ptr<TableStream> CapturePass::open_stream(uint32_t oid) const {
  const std::vector<CapturedTable>& tables = link_.capture->tables;
  const auto captured =
      std::ranges::find(tables, oid, [](const CapturedTable& table) { return table.source.oid; });
  if (captured == tables.end() || to_compare_.contains(oid)) return nullptr;
  std::optional<TargetTable> table = open(*captured);
  if (!table || table->fingerprint() != link_.states.at(captured->plan.name).fingerprint) {
    throw OutOfDate(captured->plan.name);
  }
  return std::make_unique<TableStream>(*captured, std::move(*table), target_.settings(),
                                       link_.source());
}

void CapturePass::recheck(const CapturedTable& captured) const {
  const SourceRelation& planned = captured.source;
  const std::vector<SourceRelation> seen = reflect(link_.source(), {planned.name}, link_.slot_name);
  const auto now = std::ranges::find(seen, planned.oid, &SourceRelation::oid);
  if (now == seen.end() || !is_unaltered(captured, *now)) throw OutOfDate(planned.name);
}

std::unique_ptr<Snapshot> CapturePass::take_snapshot() {
  if (link_.early_snapshot == nullptr && !link_.shares_cluster()) {
    return std::make_unique<Snapshot>(link_.login(), link_.slot_name);
  }
  if (link_.early_snapshot == nullptr ||
      (position_ && position_->applied > link_.early_snapshot->lsn())) {
    throw TooLateForSnapshot(link_.server);
  }
  return std::move(link_.early_snapshot);
}

void CapturePass::compare() {
  const bool is_first_load = !position_;
  link_.feed.reset();  // it would time out meanwhile
  const std::unique_ptr<Snapshot> taken = take_snapshot();
  Snapshot& snapshot = *taken;
  if (is_first_load) {
    position_ = {.slot = link_.slot_name,
                 .history = snapshot.history(),
                 .publication = link_.slot().status().publication,
                 .applied = snapshot.lsn()};
  }
  require_history(link_.server.name(), *position_, snapshot.history());
  if (to_compare_.size() < link_.capture->tables.size()) replay(snapshot.lsn());
  link_.feed.reset();
  position_->advance(snapshot.lsn(), store().transaction_id());

  for (const CapturedTable& captured : link_.capture->tables) {
    if (!to_compare_.contains(captured.source.oid)) continue;
    TargetTable table = open(captured).value();
    if (lessons_.to_empty.contains(captured.source.oid)) remove_all(table, current_instant());
    const Tally tally = copy_table(snapshot, captured, table, link_.server, false);
    store_shape(captured, table);
    count(captured, tally);
  }
  // A crash that took the position back would leave the slot with no owner.
  if (is_first_load) store().commit_durably();
  snapshot.close(is_first_load);
  status_ = link_.slot().status();
}

void CapturePass::store_shape(const CapturedTable& captured, const TargetTable& table) {
  TableState& stored = link_.states[captured.plan.name];
  TableState state = stored;
  state.server = link_.server.name();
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
  TableState& state = link_.states.at(captured.plan.name);
  state.rows_written += tally.written;
  state.last_change_at = current_instant();
  write_table_counters(target_, captured.plan.name, state);
}

}  // namespace pgsink::postgres
