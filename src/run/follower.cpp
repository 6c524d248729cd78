#include "run/follower.h"

#include <fmt/core.h>

#include <algorithm>

#include "run/control.h"
#include "run/pass.h"
#include "store/server/board.h"
#include "store/server/boundary.h"
#include "store/server/follow.h"
#include "values/text.h"

namespace pgsink {
namespace {

using namespace std::chrono_literals;

// How soon an idle follower notices ALTER SERVER or DROP SERVER.
constexpr auto kLookAround = 1s;

// Far below deadlock_timeout, so that it is the follower that gives way, and that no reader queues
// for long behind its DDL.
constexpr const char* kLockPatience = "200ms";
constexpr auto kAfterGivingWay = 800ms;

bool has_moved(const Settings& before, const Settings& after) {
  return before.server != after.server || before.schema != after.schema ||
         before.prefix() != after.prefix();
}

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
  if (!store().session().utf8)
    std::ranges::replace_if(
        line, [](char c) { return (c & 0x80) != 0; }, '?');
  return repair_text(line);
}

}  // namespace

Follower::Follower(Oid server, std::optional<Audience> audience)
    : oid_(server), audience_(std::move(audience)), backoff_(250ms, 60s) {}

Follower::~Follower() { host::clear_following(); }

void Follower::run() {
  while (!leaving_) {
    try {
      step();
    } catch (const NeedsReload& error) {
      recover(error, true);
    } catch (const ServerAltered&) {
      forget_source();
    } catch (const std::exception& failure) {
      const Error error = current_error();
      if (error.sqlstate == sqlstate::kLockNotAvailable &&
          dynamic_cast<const StoreError*>(&failure) != nullptr) {
        give_way();
        continue;
      }
      if (audience_ && error.sqlstate == sqlstate::kQueryCanceled) throw;
      recover(error, false);
    }
  }
}

void Follower::step() {
  store().check_interrupts();
  if (Clock::now() >= next_look_around_) look_around();
  if (leaving_) return;

  Clock::time_point wake_at = retry_at_;
  std::vector<int> descriptors;
  if (server_ && Clock::now() >= retry_at_) {
    if (source_ == nullptr) {
      source_ = source_for(*server_);
      pacer_ = source_->pacer();
    }
    const Instant asked_at = current_instant();
    if (std::optional<PassRequest> request = pacer_->due()) return pass(std::move(*request));
    if (pacer_->is_current()) host::show_current(asked_at);
    show(false, "waiting for changes");
    wake_at = pacer_->next_look();
    descriptors = pacer_->descriptors();
  }
  if (host::wait(descriptors, std::min(wake_at, next_look_around_))) {
    // pgsink_pause and pgsink_reload signal us.
    if (std::exchange(awaits_reload_, false)) retry_at_ = {};
    next_look_around_ = {};
    catalog_version_.reset();
  }
}

// Returns whether the server is still as it was.
bool Follower::refresh_server() {
  std::optional<Server> present = find_server(oid_);
  if (present && server_ && present->owner == server_->owner &&
      present->name() == server_->name() && present->options == server_->options) {
    return true;
  }
  if (present) {
    adopt(std::move(*present));
  } else {
    leaving_ = true;
  }
  return false;
}

void Follower::adopt(Server changed) {
  forget_source();
  if (server_ && changed.owner != server_->owner) {
    if (audience_) {
      throw Error(sqlstate::kQueryCanceled,
                  fmt::format("server \"{}\" has a new owner", changed.name()),
                  "Call pgsink_run again.");
    }
    // This process is logged in as the old one.
    leaving_ = true;
    host::clear_following();
    changed.as_owner([&] {
      if (is_followed(changed)) launch_follower(changed);
    });
    return;
  }
  // The order to follow is kept in the target schema, under the server's name.
  if (server_ && !audience_ && has_moved(server_->settings, changed.settings)) {
    bool followed = false;
    server_->as_owner([&] { followed = is_followed(*server_); });
    if (followed) {
      stop_following(*server_);
      start_following(changed);
    }
  }
  server_ = std::move(changed);
  backoff_.reset();
  retry_at_ = {};
}

void Follower::look_around() {
  next_look_around_ = Clock::now() + kLookAround;
  host::transaction([&] {
    const uint64_t version = store().session().catalog_version;
    if (std::exchange(catalog_version_, version) == version) return;
    refresh_server();
    if (leaving_ || audience_) return;
    server_->as_owner([&] {
      const Target target(*server_, Intent::Read);
      const std::optional<SourceState> state = read_source_state(target);
      if (state && state->is_followed(*server_)) return;
      leave_if_paused(state ? lock_source_state(target) : SourceState());
    });
  });
}

// The caller holds the state, so that pgsink_follow cannot take us for one who stays.
bool Follower::leave_if_paused(const SourceState& state) {
  if (audience_ || state.is_followed(*server_)) return false;
  host::clear_following();
  leaving_ = true;
  return true;
}

void Follower::pass(PassRequest request) {
  if (audience_) request.tables = audience_->tables;
  show(true, request.depth >= Depth::Full ? "full pass" : "quick pass");
  std::optional<PassResult> result;
  host::transaction([&] {
    if (catalog_version_ != store().session().catalog_version && !refresh_server()) return;
    server_->as_owner([&] {
      Target target(*server_, Intent::Read);
      // A schema that was dropped takes the order to follow with it, and is not made again.
      if (!target.sources && leave_if_paused({})) return;
      source_->prepare(request);
      target.open_for_writing();
      SourceState state = lock_source_state(target);
      store().set("lock_timeout", kLockPatience);
      if (!leave_if_paused(state)) result = run_pass(target, state, *source_, request);
    });
  });
  if (!result) return;
  pacer_->passed(*result);
  backoff_.reset();
  report(*result);
}

void Follower::report(const PassResult& result) const {
  if (!audience_) {
    if (result.total(&Tally::written) + result.total(&Tally::quarantined) == 0) return;
    store().log(fmt::format("pgsink server \"{}\": {}", server_->name(), summary(result)));
    return;
  }
  store().notice(summary(result));
  for (const TableResult& table : result.tables) {
    if (audience_->verbose && table.tally.written > 0) store().notice("  " + summary(table));
  }
}

// Somebody's DDL on the target is no failure, though the lag grows meanwhile.
void Follower::give_way() {
  forget_source();
  retry_at_ = Clock::now() + kAfterGivingWay;
  show(false, "waiting for a lock on the target");
}

void Follower::recover(const Error& error, bool needs_reload) {
  forget_source();
  catalog_version_.reset();
  const Backoff::Duration delay = backoff_.next();
  retry_at_ = Clock::now() + delay;
  awaits_reload_ = needs_reload;
  try {
    store().check_interrupts();
    if (server_) record_failure(error, needs_reload);
  } catch (const Error& second) {
    if (audience_ && second.sqlstate == sqlstate::kQueryCanceled) throw;
    // Otherwise the target itself is out of reach, and the warning is the only record.
  }
  const std::string who =
      audience_ || !server_ ? "" : fmt::format("pgsink server \"{}\": ", server_->name());
  store().warn({error.sqlstate, fmt::format("{}pass failed: {}", who, error.message), error.hint,
                error.detail});
  show(false, fmt::format("retrying in {:.1f} s", static_cast<double>(delay.count()) / 1000));
}

void Follower::record_failure(const Error& error, bool needs_reload) const {
  host::transaction([&] {
    server_->as_owner([&] {
      Target target(*server_, Intent::Read);
      if (!audience_ && !read_source_state(target)) return;
      target.open_for_writing();
      SourceState state = lock_source_state(target);
      state.last_error = one_line(error);
      state.pass_errors_total += 1;
      if (state.halt != Halt::Stopped) state.halt = needs_reload ? Halt::NeedsReload : Halt::None;
      write_source_state(target, state);
    });
  });
}

void Follower::forget_source() {
  pacer_.reset();
  source_.reset();
}

void Follower::show(bool busy, std::string_view doing) const {
  if (server_)
    host::show_activity(busy, fmt::format("pgsink following {}: {}", server_->name(), doing));
}

}  // namespace pgsink
