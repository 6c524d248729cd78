#include "run/failures.h"

#include <algorithm>
#include <memory>

#include "base/current_error.h"
#include "source/source.h"

namespace pgsink {

void note_failure(const Server& server, const Error& error, bool needs_reload,
                  std::optional<Instant> started_at) {
  const Instant now = current_instant();
  shared_status().add_failure(server.oid,
                              {started_at.value_or(now), now, status_line(error), needs_reload});
}

void noting_failure(const Server& server, const Body& body) {
  shared_status().open();
  const Instant started_at = current_instant();
  // A FATAL error unwinds nothing, but it still aborts the transaction.
  const auto running = std::make_shared<Oid>(server.oid);
  store().on_abort([unfinished = std::weak_ptr(running), started_at] {
    if (const std::shared_ptr<Oid> oid = unfinished.lock()) {
      shared_status().add_failure(
          *oid, {started_at, current_instant(), "the session was ended during the pass"});
    }
  });
  try {
    body();
  } catch (const std::exception& failure) {
    note_failure(server, current_error(), dynamic_cast<const NeedsReload*>(&failure) != nullptr,
                 started_at);
    throw;
  }
}

HistoryEntry history_entry(const Failure& failure) {
  return {.started_at = failure.started_at,
          .microseconds = std::max<int64_t>(failure.at - failure.started_at, 0),
          .passes = failure.count,
          .error = failure.message.empty() ? "unknown error" : failure.message};
}

void add_failure(const Failure& failure, SourceState& state) {
  state.last_error = failure.message;
  state.pass_errors_total += failure.count;
  if (state.halt == Halt::Stopped) return;
  state.halt = failure.needs_reload ? Halt::NeedsReload : Halt::None;
}

void take_failures(const Target& target, SourceState& state) {
  int64_t count = 0;
  for (const Failure& failure : shared_status().unstored_failures(target.server().oid)) {
    add_failure(failure, state);
    add_to_history(target, history_entry(failure));
    count += failure.count;
  }
  if (count > 0) shared_status().mark_stored(target.server().oid, count);
}

void store_failures(const Server& server) {
  const Target target(server, Intent::Write);
  SourceState state = lock_source_state(target);
  take_failures(target, state);
  write_source_state(target, state);
}

}  // namespace pgsink
