#include "source/postgres/postgres_source.h"

#include <fmt/core.h>

#include "sink/migration.h"
#include "sink/store.h"
#include "source/postgres/admission.h"
#include "source/postgres/capture_pass.h"
#include "source/postgres/stream_pacer.h"
#include "source/postgres/table_copy.h"
#include "source/postgres/wal.h"

namespace pgsink::postgres {
namespace {

constexpr int kMostRestarts = 4;

class PostgresSource : public Source {
 public:
  explicit PostgresSource(const Server& server) : link_(server) {}

  Plan plan() override {
    capture_ = plan_capture(link_.source(), link_.server.settings, link_.slot_name);
    admit_server(link_.source(), link_.login(), link_.slot_name, capture_.findings);
    return capture_.plan();
  }

  void examine(const Target& target, const Plan& /*plan*/, Findings& findings) override {
    list_candidates(link_.source(), findings);
    const Slot slot = link_.slot();
    slot.list_orphans(findings);
    // In this order, since a follower confirms only what it has stored.
    const SlotStatus status = slot.status();
    const SourceState state = read_source_state(target).value_or(SourceState());
    if (status.usable) {
      findings.push_back(slot.retention_warning(status).value_or(
          Finding{Severity::Info, "",
                  fmt::format("slot \"{}\" retains {} kB of WAL", link_.slot_name,
                              status.retained_bytes / 1024)}));
    }
    for (const CapturedTable& captured : capture_.tables) RowFilter(captured).take_rejected();
    if (state.halt == Halt::Stopped) return;
    check_continuity(target, status, Position::parse(state.position));
  }

  void prepare(const PassRequest& request) override {
    const bool is_routine = link_.capture && request.depth < Depth::Full;
    if (is_routine || request.dry_run || store().transaction_id() != 0 ||
        store().session().read_only)
      return;
    link_.early_snapshot.reset();
    const Target target(link_.server, Intent::Read);
    const SourceState state = read_source_state(target).value_or(SourceState());
    if (state.halt == Halt::Stopped && request.reload == Reload::No) return;
    if (!link_.shares_cluster()) return;
    CapturePass(link_, target, request, put_off_.value_or(Lessons())).snapshot_early(state);
  }

  PassResult pass(const Target& target, SourceState& state, const PassRequest& request) override {
    // Input functions must read what the source has spelled, whatever the session prefers.
    store().set("lc_monetary", "C");
    store().set("xmloption", "content");
    store().set("array_nulls", "on");
    if (request.dry_run) return verify(target, request);
    // A sender that goes unheard holds up its server's shutdown, and then gives up on us.
    if (link_.following && store().session().lock_timeout_ms == 0)
      store().set("lock_timeout", "30s");
    return attempt_until_done(target, state, request);
  }

  void forget_target() override { link_.forget(); }

  void release(const Target& /*target*/, SourceState& state) override {
    try {
      if (link_.early_snapshot == nullptr) link_.slot().drop();  // or prepare() has done it
      state.position.clear();
      state.retained_wal_bytes.reset();
    } catch (const SourceError& error) {
      if (!error.sqlstate.starts_with("08")) throw;
      link_.disconnect();
      store().warn(
          {error.sqlstate,
           fmt::format("slot and publication \"{}\" may remain on the source of server "
                       "\"{}\", which is out of reach",
                       link_.slot_name, link_.server.name()),
           "Call this again when it is back, or run there: " + removal_sql(link_.slot_name),
           error.detail});
    }
  }

  std::unique_ptr<Pacer> pacer() override {
    link_.following = true;
    return std::make_unique<StreamPacer>(link_);
  }

 private:
  // Tries until it has learnt how each table must be brought up to date.
  PassResult attempt_until_done(const Target& target, SourceState& state,
                                const PassRequest& request) {
    Lessons lessons = put_off_.value_or(Lessons());
    for (int restarts = 0;; link_.forget()) {
      try {
        PassResult result;
        store().subtransaction(
            [&] { result = CapturePass(link_, target, request, lessons).run(state); });
        if (lessons.stop_before) link_.forget();
        link_.early_snapshot.reset();
        put_off_.reset();
        return result;
      } catch (const TooLateForSnapshot&) {
        if (!link_.following || std::exchange(put_off_, lessons) == lessons) throw;
        link_.forget();
        return {.unfinished = true};
      } catch (const OutOfDate&) {
        if (++restarts > kMostRestarts) throw;
      } catch (const MustCompare& table) {
        if (!lessons.to_compare.insert(table.oid).second) throw;
      } catch (const Collision& table) {
        if (!lessons.to_empty.insert(table.oid).second) throw;
      } catch (const RefusedBatch&) {
        lessons.one_at_a_time = true;
      } catch (const RefusedChange& change) {
        // A follower can commit what precedes it, and fail at the start of its next pass.
        if (!link_.following || !change.has_predecessors || lessons.stop_before) throw;
        lessons = {.stop_before = change.transaction};
      }
    }
  }

  void check_continuity(const Target& target, SlotStatus status,
                        const std::optional<Position>& position) {
    status.flushed = link_.slot().status().flushed;
    link_.slot().require_continuity(status, position);
    if (!position) return;
    Connection replication(link_.login(), Connection::Use::Replication);
    require_history(link_.server.name(), *position, history_of(replication));
    const TableStates states = read_table_states(target);
    for (const CapturedTable& captured : capture_.tables) {
      const auto state = states.find(captured.plan.name);
      if (state != states.end() && state->second.server == link_.server.name()) {
        require_descent(link_.server, captured, state->second);
      }
    }
  }

  // It needs no slot, and so works on a server that is stopped.
  PassResult verify(const Target& target, const PassRequest& request) {
    const Capture capture = plan_capture(link_.source(), link_.server.settings, link_.slot_name);
    const Plan plan = capture.plan();
    plan.require_usable();
    const TablePlans plans = select_tables(plan, request.tables);
    Migration migration(target, plans);
    migration.require_possible(!migration.has(MigrationStep::Action::AddColumn));

    Snapshot snapshot(link_.login());
    PassResult result;
    for (size_t i = 0; i < plans.size(); ++i) {
      const auto& captured = capture.tables[static_cast<size_t>(plans[i] - plan.tables.data())];
      Tally& tally = result.tables.emplace_back(TableResult{captured.plan.name}).tally;
      if (std::optional<Relation>& relation = migration.relations[i]) {
        TargetTable table(target.settings(), captured.plan, std::move(*relation));
        tally = copy_table(snapshot, captured, table, link_.server, true);
      } else {
        tally = count_missing(snapshot, captured);
      }
    }
    return result;
  }

  Link link_;
  Capture capture_;                 // as plan() has found it
  std::optional<Lessons> put_off_;  // until a follower's next transaction can take a snapshot
};

}  // namespace

std::unique_ptr<Source> make_source(const Server& server) {
  return std::make_unique<PostgresSource>(server);
}

}  // namespace pgsink::postgres
