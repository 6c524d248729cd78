#include "run/pass.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quote.h"
#include "run/control.h"
#include "run/failures.h"
#include "run/runtime.h"
#include "sink/archive.h"
#include "sink/schema_lock.h"

namespace pgsink {
namespace {

// A follower removes expired rows only for so long, since its new rows commit with the pass.
constexpr std::chrono::milliseconds kExpiryInOnePass(100);

// A trigger on a target table could call us again.
class OnlyPass {
 public:
  OnlyPass() {
    if (std::exchange(running, true)) {
      throw Error(sqlstate::kNotInPrerequisiteState, "a pass cannot start inside another pass",
                  "Do not call pgsink's functions from a trigger on a table that it writes.");
    }
  }
  ~OnlyPass() {
    running = false;
    store().clear_progress();
  }
  OnlyPass(const OnlyPass&) = delete;
  OnlyPass& operator=(const OnlyPass&) = delete;

 private:
  static inline bool running = false;
};

void keep_up(const Target& target, Source& source, const PassRequest& request, RunBy run_by,
             PassResult& result) {
  Upkeep::Pass pass{.tables = source.tables_of_pass(request),
                    .is_full = run_by == RunBy::Call || request.depth >= Depth::Full,
                    .is_loading = result.unfinished};
  if (run_by == RunBy::Follower) pass.time_limit = kExpiryInOnePass;
  for (const auto& [table, tally] : result.tables)
    pass.inserted[table] = std::min(tally.missing, tally.written);
  for (const auto& [table, rows] : source.upkeep.run(target, pass)) {
    const auto known = std::ranges::find(result.tables, table, &TableResult::table);
    (known != result.tables.end() ? *known : result.tables.emplace_back(TableResult{table}))
        .tally.written += rows;
  }
  result.has_backlog = source.upkeep.has_backlog();
}

void record(const Target& target, SourceState& state, const PassRequest& request,
            const PassResult& result, Instant started, RunBy run_by) {
  take_failures(target, state);
  state.halt = Halt::None;
  state.last_error = result.waiting_for;
  const Instant current_at = result.current_at.value_or(result.unfinished ? 0 : started);
  const bool is_news = current_at > (result.current_at ? state.last_pass_at.value_or(0) : 0);
  if (is_news && !request.tables) state.last_pass_at = current_at;
  state.last_pass_microseconds = result.elapsed.count();
  state.last_pass_rows = result.total(&Tally::written);
  state.passes_total += 1;
  state.rows_written_total += state.last_pass_rows;
  state.rows_quarantined_total += result.total(&Tally::quarantined);
  const HistoryEntry entry{started, state.last_pass_microseconds, 1, state.last_pass_rows};
  run_by == RunBy::Call ? add_to_history(target, entry)
                        : add_to_minute(target, state.minute, entry);
  write_source_state(target, state);
}

}  // namespace

void require_not_stopped(const Server& server, const SourceState& state) {
  require_not_cut_over(server);
  if (state.halt != Halt::Stopped) return;
  throw Error(
      sqlstate::kNotInPrerequisiteState,
      fmt::format("server \"{}\" is stopped until pgsink_reload", server.name()),
      fmt::format("Run {}.", server.to_run("reload", fmt::format("SELECT pgsink_reload({})",
                                                                 quote_literal(server.name())))));
}

PassResult run_pass(const Target& target, SourceState& state, Source& source,
                    const PassRequest& request, RunBy run_by) {
  const OnlyPass only;
  if (!request.dry_run) require_not_stopped(target.server(), state);
  const Instant started = current_instant();
  const Clock::time_point start = Clock::now();
  if (std::exchange(source.passes_known, state.passes_total + 1) != state.passes_total) {
    source.forget_target();
  }
  PassResult result = source.pass(target, state, request);
  if (!request.dry_run) keep_up(target, source, request, run_by, result);
  result.elapsed = std::chrono::duration_cast<std::chrono::microseconds>(Clock::now() - start);
  if (!request.dry_run) record(target, state, request, result, started, run_by);
  return result;
}

PassResult run_pass(const Server& server, Source& source, const PassRequest& request) {
  PassResult result;
  taking_turns(server, [&] {
    source.prepare(request);
    const Target target(server, request.dry_run ? Intent::Read : Intent::Write);
    // A dry run also takes its turn, or a follower's newer rows would show as differences.
    const bool only_reads =
        request.dry_run && (store().session().read_only || !read_source_state(target));
    SourceState state =
        only_reads ? read_source_state(target).value_or(SourceState()) : lock_source_state(target);
    result = run_pass(target, state, source, request);
  });
  return result;
}

PassResult reload(const Server& server, const std::optional<std::string>& archive_as,
                  bool overwrite, const std::optional<std::string>& instance) {
  const Server one = archive_as || instance ? server_of_instance(server, instance) : server;
  PassResult result;
  taking_turns(server, [&] {
    const PassRequest request{.depth = Depth::Sweep,
                              .instance = instance,
                              .reload = overwrite ? Reload::Overwriting : Reload::KeepingArchive};
    const std::unique_ptr<Source> source = source_for(server);
    source->prepare(request);
    overtake_follower(server);
    const Target target(server, Intent::Write);
    SourceState state = lock_source_state(target);
    if (archive_as) archive_rows(Target(target, one), single_source_for(one)->plan(), *archive_as);
    source->release(target, state);
    state.halt = Halt::None;
    result = run_pass(target, state, *source, request);
    for (const Server& each : servers_of_instances(one)) {
      take_back_continued_rows(Target(target, each), source->tables_of_pass(request));
    }
    runtime().wake_followers_at_commit();
  });
  return result;
}

void stop(const Server& server) {
  if (server.is_cut_over()) return;
  taking_turns(server, [&] {
    overtake_follower(server);
    const Target target(server, Intent::Write);
    SourceState state = lock_source_state(target);
    source_for(server)->release(target, state);
    state.halt = Halt::Stopped;
    state.followed_by.clear();
    write_source_state(target, state);
    runtime().wake_followers_at_commit();
  });
}

}  // namespace pgsink
