#include "source/postgres/capture_pass.h"

#include <algorithm>

#include "plan/mistakes.h"
#include "sink/table_contents.h"
#include "source/postgres/before_ddl.h"
#include "source/postgres/history.h"
#include "source/postgres/requirements.h"
#include "source/postgres/table_copy.h"

namespace pgsink::postgres {

PassResult CapturePass::run(SourceState& state) {
  read_position(state);
  if (!session_.capture || request_.depth >= Depth::Full) {
    bring_up_to_date();
  } else {
    replay(hints_.stop_before);
  }
  position_->target_timeline = session_.owner().timeline();
  state.position = position_->text();
  if (status_) state.retained_wal_bytes = status_->retained_bytes;
  session_.applied = position_->applied;

  const bool ends_early = is_stopping_ || hints_.stop_before;
  if (ends_early) session_.forget();
  PassResult result{.unfinished = unfinished_ || ends_early};
  result.current_at = request_.tables ? 0 : session_.lag.current_at(position_->applied);
  for (const auto& [table, tally] : tallies_) result.tables.push_back({table, tally});
  return result;
}

void CapturePass::snapshot_early(const SourceState& state) {
  read_position(state);
  read_source();
  const SchemaSync schema(session_, target_, request_, hints_, position_.has_value());
  if (schema.obstacle() || (position_ && schema.comparisons().all.empty())) return;
  publish();
  session_.begin_snapshot();
}

// A reload leaves slot and publication as they are until it has succeeded.
void CapturePass::read_position(const SourceState& state) {
  position_ = session_.adopt(state.position);
  if (request_.reload != Reload::No) position_.reset();
  if (position_) session_.owner().require_owner(*position_);
}

Lsn CapturePass::read_goal() {
  const Instant now = current_instant();
  const Lsn goal = visible_end(session_.source());
  session_.lag.note(now, goal);
  return goal;
}

void CapturePass::read_source() {
  Connection& source = session_.source();
  std::optional<Lsn> fork;
  if (position_) {
    status_ = session_.slot().status();
    fork = require_continuity(source, *status_, *position_);
  }
  session_.applied = position_ ? position_->applied : 0;
  Capture& capture = session_.plan(target_, fork, hints_.earlier_names);
  for (const SourceRelation& table : capture.without_identity) session_.publication().remove(table);
  if (!position_ && session_.early_snapshot == nullptr) {
    check_server(source, session_.slot_name(), capture.findings);
  }
  throw_errors(capture.findings, sqlstate::kNotInPrerequisiteState, "the capture");
  if (position_) return;
  status_ = session_.slot().status();
  if (request_.reload == Reload::No)
    require_no_slot(session_.server, session_.slot_name(), *status_);
}

void CapturePass::bring_up_to_date() {
  std::optional<Lsn> goal;
  // The goal is read before the catalogs, so that they show all the DDL that precedes it.
  if (position_ && session_.feed == nullptr) goal = read_goal();
  read_source();
  if (const auto warning = session_.slot().retention_warning(status_.value())) {
    store().warn({sqlstate::kWarning, warning->message, warning->hint});
  }
  for (const Finding& warning : session_.capture->warnings) session_.warn_once(warning);

  SchemaSync schema(session_, target_, request_, hints_, position_.has_value());
  if (const auto obstacle = schema.obstacle()) return stop_at(*obstacle, schema.blocked_tables());
  schema.apply();
  comparisons_ = schema.comparisons();
  publish();
  for (const CapturedTable& captured : session_.capture->tables) count(captured, {});
  if (position_ && comparisons_.all.empty()) {
    replay(hints_.stop_before ? hints_.stop_before : goal);
  } else {
    compare();
  }
}

// A follower first commits what is sure to precede the DDL, and fails in its next pass.
void CapturePass::stop_at(const NeedsReload& obstacle, const std::set<uint32_t>& blocked) {
  if (!session_.following || !position_) throw obstacle;
  std::vector<CapturedTable>& tables = session_.capture->tables;
  std::erase_if(tables,
                [&](const auto& table) { return !stored_fingerprint(session_, table.plan); });
  for (CapturedTable& table : tables) table = CapturedTable(table.as_stored());
  is_stopping_ = true;
  try {
    session_.feed.reset();
    open_feed(0);
    const Lsn end = last_change_before_ddl(*session_.feed, position_->applied,
                                           visible_end(session_.source()), tables, blocked);
    session_.feed.reset();
    if (end != 0) return replay(end);
  } catch (const Error& error) {
    if (error.sqlstate == sqlstate::kQueryCanceled) throw;
  }
  throw obstacle;
}

// The publication must be older than the slot, or decoding would not find it.
void CapturePass::publish() {
  if (!position_ && session_.early_snapshot == nullptr) {
    const bool is_reload = request_.reload != Reload::No;
    if (is_reload) session_.slot().evict_reader();  // whose WAL sender the load may need
    if (!is_reload || !status_->exists || session_.publication().oid_if_complete() == 0) {
      session_.create_publication();
    }
  }
  std::vector<SourceRelation*> relations;
  for (CapturedTable& captured : session_.capture->tables) relations.push_back(&captured.source);
  session_.publication().set_tables(relations);
}

void CapturePass::open_feed(Lsn goal) {
  store().make_durable(store().wal_written());
  session_.feed = std::make_unique<Feed>(session_.login(), session_.server, *position_,
                                         position_->committed(store().transaction_id()), goal,
                                         session_.following);
}

void CapturePass::replay(std::optional<Lsn> goal) {
  Position& position = position_.value();
  if (session_.feed == nullptr) open_feed(goal.value_or(0));
  const auto recheck = [this](const CapturedTable& captured, uint32_t xid) {
    if (is_stopping_ || session_.seen_by_capture.includes(xid)) return;
    await_visible(session_.source(), xid);
    require_unaltered(captured);
  };
  Replay replay(
      *session_.feed, position.applied, [this](uint32_t oid) { return open_stream(oid); }, recheck);
  const bool is_last_step = comparisons_.all.empty();
  Replay::Limits limits{.goal = goal, .one_at_a_time = hints_.one_at_a_time};
  if (request_.piece && is_last_step) limits.ends = Clock::now() + *request_.piece;
  unfinished_ = !replay.run(limits);
  replay.each_stream([this](TableStream& stream) {
    if (stream.has_fetched()) require_unaltered(stream.captured());
    count(stream.captured(), stream.tally());
    if (stream.has_ended()) end_departed_table(session_, target_, stream.captured().source.oid);
  });
  position.advance(replay.applied(), store().transaction_id());
  position.last_change = std::max(position.last_change, replay.last_change());
  if (replay.last_change() != 0 && session_.feed->has_read_copy()) {
    await_standbys(session_.source(), replay.last_change());
  }
  if (session_.following && is_last_step) session_.feed->stream();
}

std::unique_ptr<TableStream> CapturePass::open_stream(uint32_t oid) const {
  const Capture& capture = session_.capture.value();
  const CapturedTable* captured = find_by_oid(capture.tables, oid);
  if (comparisons_.skips_changes(oid)) captured = nullptr;
  const bool is_live = captured != nullptr;
  if (!is_live && !hints_.to_compare.contains(oid)) captured = find_by_oid(capture.departed, oid);
  if (captured == nullptr || captured->source.history.gone_by == kLongAgo) return nullptr;
  std::optional<TargetTable> table = open_copy(target_, captured->plan);
  if (!table || table->fingerprint() != stored_fingerprint(session_, captured->plan)) {
    if (is_live) throw OutOfDate(captured->plan.name);
    return nullptr;
  }
  return std::make_unique<TableStream>(*captured, std::move(*table), target_, session_.source());
}

void CapturePass::require_unaltered(const CapturedTable& captured) const {
  const SourceRelation& planned = captured.source;
  if (planned.history.gone_by != 0) return;
  const std::vector<SourceRelation> seen =
      reflect(session_.source(), {planned.name}, session_.slot_name());
  const auto now = std::ranges::find(seen, planned.oid, &SourceRelation::oid);
  if (now == seen.end() || !is_unaltered(planned, *now)) throw OutOfDate(planned.name);
}

void CapturePass::compare() {
  const bool makes_slot = !position_;
  session_.feed.reset();  // it would time out meanwhile
  const std::unique_ptr<Snapshot> snapshot = session_.take_snapshot();
  if (makes_slot) {
    position_ = {.slot = session_.slot_name(),
                 .history = snapshot->timeline().text(),
                 .publication = session_.publication().oid_if_complete(),
                 .applied = snapshot->lsn()};
  }
  require_same_timeline(session_.server.name(), *position_, snapshot->timeline());
  Capture& capture = session_.capture.value();
  if (!makes_slot && comparisons_.all.size() - comparisons_.after_replay.size() <
                         capture.tables.size() + capture.departed.size()) {
    replay(snapshot->lsn());
  }
  session_.feed.reset();
  position_->advance(snapshot->lsn(), store().transaction_id());
  position_->last_change = snapshot->lsn();
  session_.lag.note(snapshot->begun_at(), snapshot->lsn());

  for (CapturedTable& captured : capture.tables) {
    if (!comparisons_.all.contains(captured.source.oid)) continue;
    TargetTable table = open_copy(target_, captured.plan).value();
    if (hints_.to_empty.contains(captured.source.oid)) remove_all(table, current_instant());
    const Tally tally = copy_table(*snapshot, captured, table, target_, false);
    settle_history(captured.source);
    store_table_state(session_, target_, captured, table.fingerprint());
    count(captured, tally);
  }
  if (makes_slot) {
    // A crash that took the position back would leave the slot with no owner.
    store().commit_durably();
    if (request_.reload != Reload::No) drop_on_abort(session_.login(), session_.slot_name());
    snapshot->close_keeping_slot();
  } else {
    store().make_durable(store().wal_written());
    snapshot->close(position_->committed(store().transaction_id()));
  }
  status_ = session_.slot().status();
}

void CapturePass::count(const CapturedTable& captured, const Tally& tally) {
  if (request_.depth != Depth::Sweep || !comparisons_.not_requested.contains(captured.source.oid)) {
    Tally& sum = tallies_[captured.plan.name];
    const Tally earlier = std::exchange(sum, tally);
    sum.written += earlier.written;
    sum.repaired += earlier.repaired;
  }
  if (tally.written == 0) return;
  TableState& state = session_.states.at(captured.plan.name);
  state.rows_written += tally.written;
  state.last_change_at = current_instant();
  write_table_counters(target_, captured.plan.name, state);
}

}  // namespace pgsink::postgres
