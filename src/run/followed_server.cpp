#include "run/followed_server.h"

#include <fmt/core.h>

#include "run/control.h"
#include "run/failures.h"
#include "run/follower.h"
#include "run/pass.h"
#include "run/pass_log.h"
#include "run/runtime.h"
#include "sink/schema_lock.h"

namespace pgsink {
namespace {

// This is far below deadlock_timeout, so that the follower is the one to give way. It also keeps
// readers from queueing for long behind the follower's DDL.
constexpr const char* kLockPatience = "200ms";

bool has_moved(const Settings& before, const Settings& after) {
  return before.server != after.server || before.schema != after.schema ||
         before.prefix() != after.prefix();
}

class SkippedSubtransactions {
 public:
  explicit SkippedSubtransactions(bool skip) { store().skip_subtransactions(skip); }
  ~SkippedSubtransactions() { store().skip_subtransactions(false); }
  SkippedSubtransactions(const SkippedSubtransactions&) = delete;
  SkippedSubtransactions& operator=(const SkippedSubtransactions&) = delete;
};

class FollowedServer : public Followed {
 public:
  FollowedServer(Oid server, std::optional<RunOptions> caller)
      : oid_(server), caller_(std::move(caller)) {}
  ~FollowedServer() override { shared_status().clear_following(); }
  FollowedServer(const FollowedServer&) = delete;
  FollowedServer& operator=(const FollowedServer&) = delete;

  Change check_server(bool was_woken) override {
    if (was_woken) checked_version_.reset();
    Change change = is_gone_ ? Change::Gone : Change::None;
    uint64_t version = 0;
    runtime().transaction([&] {
      version = store().session().catalog_version;
      if (is_gone_ || checked_version_ == version) return;
      change = adopt(find_server(oid_));
      if (change != Change::Gone && is_paused()) change = Change::Gone;
    });
    checked_version_ = version;
    log(change == Change::Gone ? totals_.take() : totals_.take_due(now()));
    return change;
  }

  Pacer& pacer() override {
    store().check_interrupts();
    if (pacer_ == nullptr) {
      source_ = source_for(*server_);
      pacer_ = source_->pacer();
    }
    return *pacer_;
  }

  void close_source() override {
    pacer_.reset();
    source_.reset();
  }

  std::optional<PassResult> pass(PassRequest request, bool with_subtransactions) override {
    if (caller_) request.tables = caller_->tables;
    pass_started_at_ = current_instant();
    show(true, request.depth >= Depth::Full ? "full pass" : "quick pass");
    std::optional<PassResult> result;
    runtime().transaction([&] {
      if (checked_version_ != store().session().catalog_version && !is_same(find_server(oid_))) {
        return;
      }
      server_->as_owner([&] {
        if (std::exchange(waits_for_schema_, false)) require_schema_free(server_->settings);
        Target target(*server_, Intent::Read);
        // A schema that was dropped takes the order to follow with it, and is not made again.
        if (!target.sources && leave_if_paused({})) return;
        source_->prepare(request);
        target.open_for_writing();
        SourceState state = lock_source_state(target);
        if (leave_if_paused(state)) return;
        store().set("lock_timeout", kLockPatience);
        const SkippedSubtransactions skipped(!with_subtransactions);
        result = run_pass(target, state, *source_, request, RunBy::Follower);
      });
    });
    pass_started_at_.reset();
    if (result) report(*result);
    return result;
  }

  bool must_give_way() override {
    try {
      try {
        // A wait that saw a cancel only unwinds, and leaves the cancel pending.
        store().check_interrupts();
        throw;
      } catch (const SubtransactionNeeded& failure) {
        failure.rethrow_nested();
      }
    } catch (const SchemaBusy&) {
      waits_for_schema_ = true;
      return true;
    } catch (const StoreError& error) {
      if (error.sqlstate != sqlstate::kQueryCanceled) {
        return error.sqlstate == sqlstate::kLockNotAvailable;
      }
      if (caller_) throw;
      return runtime().was_asked_to_give_way();
    } catch (const OwnerChanged&) {
      throw;
    } catch (const std::exception&) {
      return false;
    }
  }

  void report_failure(const Error& error, bool needs_reload) override {
    checked_version_.reset();
    Error report = failed_pass(error);
    if (!caller_) {
      // The server's log keeps the cause's own SQLSTATE.
      report.sqlstate = error.sqlstate;
      if (server_) report.message.insert(0, fmt::format("pgsink server \"{}\": ", server_->name()));
    }
    if (server_) note_failure(*server_, error, needs_reload, pass_started_at_);
    pass_started_at_.reset();
    try {
      store().warn(report);
      if (server_) runtime().transaction([&] { server_->as_owner([&] { store_failure(); }); });
    } catch (const Error& second) {
      if (caller_ && second.sqlstate == sqlstate::kQueryCanceled) throw;
      // The failure stays noted until a later transaction can store it.
    }
  }

  void show_current(Instant instant) override {
    // The lag is that of all tables.
    if (!caller_ || !caller_->tables) shared_status().show_current(instant);
  }

  void show_idle(std::string_view reason) override { show(false, reason); }

  Clock::time_point now() override { return Clock::now(); }

  bool wait(const std::vector<int>& descriptors, Clock::time_point until) override {
    return runtime().wait(descriptors, until);
  }

 private:
  struct OwnerChanged : Error {
    using Error::Error;
  };

  bool is_same(const std::optional<Server>& present) const {
    return present && server_ && present->owner == server_->owner &&
           present->name() == server_->name() && present->options == server_->options;
  }

  Change adopt(std::optional<Server> present) {
    if (is_same(present)) return Change::None;
    if (!present) return Change::Gone;
    close_source();
    if (server_ && present->owner != server_->owner) {
      hand_over(*present);
      return Change::Gone;
    }
    // The order to follow is kept in the target schema, under the server's name.
    if (server_ && !caller_ && has_moved(server_->settings, present->settings)) {
      bool followed = false;
      server_->as_owner([&] { followed = is_followed(*server_); });
      if (followed) {
        stop_following(*server_);
        start_following(*present);
      }
    }
    server_ = std::move(present);
    return Change::Altered;
  }

  // This process is logged in as the old owner.
  void hand_over(const Server& changed) {
    if (caller_) {
      throw OwnerChanged(sqlstate::kQueryCanceled,
                         fmt::format("server \"{}\" has a new owner", changed.name()),
                         "Call pgsink_run again.");
    }
    leave();
    changed.as_owner([&] {
      if (is_followed(changed)) relaunch_follower(changed);
    });
  }

  bool is_paused() {
    if (caller_) return false;
    server_->as_owner([&] {
      const Target target(*server_, Intent::Read);
      const std::optional<SourceState> state = read_source_state(target);
      if (state && state->is_followed(*server_)) return;
      leave_if_paused(state ? lock_source_state(target) : SourceState());
    });
    return is_gone_;
  }

  // The caller has locked the state row, so pgsink_follow cannot count on a follower that is about
  // to leave.
  bool leave_if_paused(const SourceState& state) {
    if (!caller_ && !state.is_followed(*server_)) leave();
    return is_gone_;
  }

  void leave() {
    shared_status().clear_following();
    is_gone_ = true;
  }

  void store_failure() const {
    if (caller_ || read_source_state(Target(*server_, Intent::Read))) store_failures(*server_);
  }

  void report(const PassResult& result) {
    if (caller_) {
      store().notice(summary(result), sqlstate_of(result));
      for (const TableResult& table : result.tables) {
        if (caller_->verbose && table.tally.written > 0) store().notice("  " + summary(table));
      }
    }
    totals_.add(result);
    log(totals_.take_due(now()));
  }

  void log(const std::optional<PassTotals::Sum>& sum) const {
    if (!sum) return;
    if (!caller_) {
      store().log(fmt::format("pgsink server \"{}\": {} in {} pass(es)", server_->name(),
                              summary(sum->result), sum->passes));
    }
    warn_of_quarantined(server_->settings, sum->result);
  }

  void show(bool busy, std::string_view doing) const {
    if (!server_) return;
    runtime().show_activity(busy, fmt::format("pgsink following {}: {}", server_->name(), doing));
  }

  Oid oid_;
  std::optional<RunOptions> caller_;
  std::optional<Server> server_;
  std::unique_ptr<Source> source_;
  std::unique_ptr<Pacer> pacer_;
  std::optional<uint64_t> checked_version_;  // of the catalogs, when the server was last read
  std::optional<Instant> pass_started_at_;
  PassTotals totals_;
  bool is_gone_ = false;
  bool waits_for_schema_ = false;
};

}  // namespace

void follow_server(Oid server, std::optional<RunOptions> caller) {
  FollowedServer followed(server, std::move(caller));
  Follower(followed).run();
}

}  // namespace pgsink
