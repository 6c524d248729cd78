#include "source/postgres/postgres_source.h"

#include <fmt/core.h>

#include "sink/migration.h"
#include "sink/store.h"
#include "source/postgres/capture_pass.h"
#include "source/postgres/requirements.h"
#include "source/postgres/stream_pacer.h"
#include "source/postgres/table_copy.h"

namespace pgsink::postgres {
namespace {

constexpr int kMostRestarts = 4;

// A reload and a stop must work whatever is stored.
void forget_damaged_position(SourceState& state) {
  try {
    Position::parse(state.position);
  } catch (const Error&) {
    state.position.clear();
  }
}

void warn_of_foreign_slot(const std::string& slot) {
  store().warn(
      {sqlstate::kWarning,
       fmt::format("slot \"{}\" belongs to the original of this copy, and is left alone", slot),
       "If the original is gone, run on the source " + removal_sql(slot)});
}

// A retry in a subtransaction cannot cure a failure of the source, so the pass must fail.
void rethrow_if_source_failed(const SubtransactionNeeded& failure) {
  try {
    failure.rethrow_nested();
  } catch (const SourceError&) {
    throw;
  } catch (const std::exception&) {
    return;
  }
}

class PostgresSource : public SingleSource {
 public:
  explicit PostgresSource(const Server& server) : session_(server) {}

  Plan plan() override {
    const Target target(session_.server, Intent::Read);
    Capture& capture = plan_as_target_is(target, read_source_state(target).value_or(SourceState()));
    check_server(session_.source(), session_.slot_name(), capture.findings);
    return capture.plan();
  }

  void examine(const Target& target, const Plan& /*plan*/, Findings& findings) override {
    list_candidates(session_.source(), findings);
    const Slot slot = session_.slot();
    slot.list_orphans(session_.server, findings);
    // The slot is read before the state. A follower confirms only what it has stored, so the slot
    // then cannot seem to be ahead.
    const SlotStatus status = slot.status();
    const SourceState state = read_source_state(target).value_or(SourceState());
    if (status.usable) {
      findings.push_back(slot.retention_warning(status).value_or(
          Finding{Severity::Info, "",
                  fmt::format("slot \"{}\" retains {} kB of WAL", session_.slot_name(),
                              status.retained_bytes / 1024)}));
    }
    std::ranges::copy(pending_ddl_, std::back_inserter(findings));
    for (const CapturedTable& table : session_.capture->tables) RowFilter(table).take_rejected();
    if (state.halt == Halt::Stopped) return;
    check_continuity(status, Position::parse(state.position));
  }

  void prepare(const PassRequest& request) override {
    is_reloading_ = request.reload != Reload::No;
    if (session_.following) return connect_follower(request);
    if (request.dry_run || store().transaction_id() != 0 || store().session().read_only) return;
    const Target target(session_.server, Intent::Read);
    SourceState state = read_source_state(target).value_or(SourceState());
    if (state.halt == Halt::Stopped && !is_reloading_) return;
    if (!session_.shares_cluster()) return;
    if (is_reloading_) forget_damaged_position(state);
    CapturePass(session_, target, request, {}).snapshot_early(state);
  }

  PassResult pass(const Target& target, SourceState& state, const PassRequest& request) override {
    // Input functions must read what the source has spelled, whatever the session prefers.
    store().set("lc_monetary", "C");
    store().set("xmloption", "content");
    store().set("array_nulls", "on");
    if (request.dry_run) return verify(target, state, request);
    if (session_.early_snapshot != nullptr && !session_.early_snapshot->is_ready()) {
      return postponed();
    }
    // While we wait for a lock, the WAL sender gets no replies. That delays a shutdown of the
    // source, and in the end the sender disconnects.
    if (session_.following && store().session().lock_timeout_ms == 0)
      store().set("lock_timeout", "30s");
    return attempt_until_done(target, state, request);
  }

  // There is one stream, so a table that has been loaded takes part in every pass.
  TablePlans tables_of_pass(const PassRequest& /*request*/) override {
    TablePlans tables;
    if (!session_.capture) return tables;
    for (const CapturedTable& table : session_.capture->tables) tables.push_back(&table.plan);
    return tables;
  }

  void forget_target() override { session_.forget(); }

  void release(const Target& /*target*/, SourceState& state) override {
    forget_damaged_position(state);
    const std::optional<Position> position = session_.adopt(state.position);
    if (position && !session_.owner().owns(*position)) warn_of_foreign_slot(position->slot);
    // The load replaces the slot once it has succeeded.
    if (is_reloading_) return;
    try {
      session_.slot().drop_with_publication();
      state.position.clear();
      state.retained_wal_bytes.reset();
    } catch (const SourceError& error) {
      if (!error.sqlstate.starts_with("08")) throw;
      session_.disconnect();
      store().warn(
          {error.sqlstate,
           fmt::format("slot and publication \"{}\" may remain on the source of server "
                       "\"{}\", which is out of reach",
                       session_.slot_name(), session_.server.name()),
           "Call this again when it is back, or run there: " + removal_sql(session_.slot_name()),
           error.detail});
    }
  }

  std::unique_ptr<Pacer> pacer() override {
    session_.following = true;
    return std::make_unique<StreamPacer>(session_);
  }

 private:
  // Connects before the transaction has locked anything, since a host may be slow to answer.
  void connect_follower(const PassRequest& request) {
    if (request.depth < Depth::Full) return;
    if (session_.is_connected() && session_.login().timeout != network_timeout()) {
      session_.disconnect();
    }
    session_.source();
  }

  PassResult postponed() const {
    return {.unfinished = true, .current_at = 0, .waiting_for = session_.waiting_for};
  }

  // Each failed attempt is rolled back, and adds a hint that changes how the next one treats a
  // table.
  PassResult attempt_until_done(const Target& target, SourceState& state,
                                const PassRequest& request) {
    RetryHints hints = std::exchange(postponed_hints_, {});
    for (int restarts = 0;; session_.forget()) {
      try {
        PassResult result;
        store().subtransaction(
            [&] { result = CapturePass(session_, target, request, hints).run(state); });
        session_.early_snapshot.reset();
        return result;
      } catch (const SubtransactionNeeded& failure) {
        rethrow_if_source_failed(failure);
        throw;
      } catch (const SnapshotNotReady&) {
        postponed_hints_ = hints;
        session_.forget();
        session_.waiting_for.clear();
        return postponed();
      } catch (const OutOfDate&) {
        if (++restarts > kMostRestarts) throw;
      } catch (const MustCompare& table) {
        if (!hints.to_compare.insert(table.oid).second) throw;
      } catch (const Collision& table) {
        if (!hints.to_empty.insert(table.oid).second) throw;
      } catch (const WasExcluded& column) {
        if (!hints.earlier_names.insert(column.entry).second) throw;
      } catch (const RefusedBatch&) {
        // What was refused may be a change to a table that is compared in any case.
        hints.one_at_a_time = !std::exchange(hints.replays_before_comparing, false);
      } catch (const RefusedChange& change) {
        // A follower can commit what precedes it, and fail at the start of its next pass.
        if (!session_.following || !change.has_predecessors || hints.stop_before) throw;
        hints = {.earlier_names = hints.earlier_names, .stop_before = change.transaction};
      }
    }
  }

  void check_continuity(SlotStatus status, std::optional<Position> position) {
    const Server& server = session_.server;
    if (!position) return require_no_slot(server, session_.slot_name(), status);
    session_.owner().require_owner(*position);
    status.flushed = session_.slot().status().flushed;
    require_continuity(session_.source(), status, *position);
    require_same_timeline(server.name(), *position, Timeline::of(session_.login()));
  }

  // For a caller that does not follow the source's DDL: a column that the next pass will rename or
  // widen is planned as the target has it.
  Capture& plan_as_target_is(const Target& target, SourceState state) {
    forget_damaged_position(state);
    session_.adopt(state.position);
    Capture& capture = session_.plan(target);
    if (std::ranges::count(capture.findings, Severity::Error, &Finding::severity) > 0)
      return capture;
    pending_ddl_.clear();
    for (CapturedTable& table : capture.tables) {
      TableMigration migration(target, table, stored_fingerprint(session_, table.plan), false);
      migration.report(pending_ddl_);
      migration.plan_present_columns();
    }
    return capture;
  }

  // It needs no slot, and so works on a server that is stopped.
  PassResult verify(const Target& target, const SourceState& state, const PassRequest& request) {
    const Capture& capture = plan_as_target_is(target, state);
    const Plan plan = capture.plan();
    plan.require_usable();
    const TablePlans plans = select_tables(plan, request.tables);
    Migration migration(target, plans);
    migration.require_possible(!migration.has(MigrationStep::Action::AddColumn));

    Snapshot snapshot(session_.login());
    PassResult result;
    for (size_t i = 0; i < plans.size(); ++i) {
      const auto& captured = capture.tables[static_cast<size_t>(plans[i] - plan.tables.data())];
      Tally& tally = result.tables.emplace_back(TableResult{captured.plan.name}).tally;
      if (std::optional<Relation>& relation = migration.relations[i]) {
        TargetTable table(target.settings(), captured.plan, std::move(*relation));
        tally = copy_table(snapshot, captured, table, target, true);
      } else {
        tally = count_missing(snapshot, captured);
      }
    }
    return result;
  }

  CaptureSession session_;
  Findings pending_ddl_;        // as plan() has found it
  RetryHints postponed_hints_;  // until a follower's snapshot is ready
  bool is_reloading_ = false;
};

}  // namespace

std::unique_ptr<SingleSource> make_source(const Server& server) {
  return std::make_unique<PostgresSource>(server);
}

}  // namespace pgsink::postgres
