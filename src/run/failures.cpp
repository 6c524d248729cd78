#include "run/failures.h"

#include <algorithm>
#include <memory>

#include "base/current_error.h"
#include "source/source.h"
#include "values/text.h"

namespace pgsink {
namespace {

std::string one_line(const Error& error) {
  std::string line = error.message;
  const auto add = [&](const std::string& more) {
    if (!more.empty()) line += (line.ends_with('.') ? " " : ". ") + more;
  };
  // pg_monitor reads this, and a detail may quote a row, unless it is about a connection or a
  // state.
  for (const std::string_view harmless : {"08", "28", "55"}) {
    if (error.sqlstate.starts_with(harmless)) add(error.detail);
  }
  add(error.hint);
  // It must be stored whatever the database's encoding.
  if (!store().session().utf8) {
    std::ranges::replace_if(
        line, [](char c) { return (c & 0x80) != 0; }, '?');
  }
  return repair_text(line);
}

}  // namespace

void note_failure(const Server& server, const Error& error, bool needs_reload) {
  shared_status().add_failure(server.oid, one_line(error), needs_reload);
}

void noting_failure(const Server& server, const Body& body) {
  shared_status().open();
  // A FATAL error unwinds nothing, but it still aborts the transaction.
  const auto running = std::make_shared<Oid>(server.oid);
  store().on_abort([unfinished = std::weak_ptr(running)] {
    if (const std::shared_ptr<Oid> oid = unfinished.lock()) {
      shared_status().add_failure(*oid, "the session was ended during the pass", false);
    }
  });
  try {
    body();
  } catch (const std::exception& failure) {
    note_failure(server, current_error(), dynamic_cast<const NeedsReload*>(&failure) != nullptr);
    throw;
  }
}

void add_failure(const Failure& failure, SourceState& state) {
  if (failure.unstored == 0) return;
  state.last_error = failure.message;
  state.pass_errors_total += failure.unstored;
  if (state.halt == Halt::Stopped) return;
  state.halt = failure.needs_reload ? Halt::NeedsReload : Halt::None;
}

void take_failures(const Server& server, SourceState& state) {
  const std::optional<Failure> failure = shared_status().last_failure(server.oid);
  if (!failure || failure->unstored == 0) return;
  add_failure(*failure, state);
  shared_status().mark_stored(server.oid, failure->unstored);
}

}  // namespace pgsink
