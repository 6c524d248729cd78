#include "run/follower.h"

#include <gmock/gmock.h>

#include <deque>
#include <functional>

#include "run/pass_log.h"
#include "source/source.h"
#include "source/source_changed.h"

namespace pgsink {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Ge;
using testing::IsEmpty;
using testing::Le;

const Clock::time_point kStart = Clock::time_point(1000h);

struct Locked : std::exception {};

template <typename Exception>
std::function<void()> throwing(const Exception& exception) {
  return [=] { throw exception; };
}

const auto kFails = throwing(Error(sqlstate::kIoError, "no"));
const auto kSucceeds = [] {};

// A server on a clock that moves only while the follower waits. Its source wants a pass for each
// entry of `script`, which plays the part of that pass.
class Simulation : public Followed, public Pacer {
 public:
  struct Pass {
    Clock::duration at;
    bool with_subtransactions;
  };

  void run_for(Clock::duration length) {
    gone_at = kStart + length;
    Follower(*this).run();
  }

  std::vector<Clock::duration> pauses() const {
    std::vector<Clock::duration> between;
    for (size_t i = 1; i < passes.size(); ++i) between.push_back(passes[i].at - passes[i - 1].at);
    return between;
  }

  std::vector<bool> subtransactions() const {
    std::vector<bool> used;
    for (const Pass& pass : passes) used.push_back(pass.with_subtransactions);
    return used;
  }

  Change check_server(bool /*was_woken*/) override {
    if (time >= gone_at) return Change::Gone;
    checking();
    return take(altered_at) ? Change::Altered : Change::None;
  }
  Pacer& pacer() override { return *this; }
  void close_source() override { ++sources_closed; }
  std::optional<PassResult> pass(PassRequest /*request*/, bool with_subtransactions) override {
    passes.push_back({time - kStart, with_subtransactions});
    const std::function<void()> play = script.front();
    script.pop_front();
    play();
    return PassResult();
  }
  bool must_give_way() override {
    try {
      throw;
    } catch (const std::exception& failure) {
      return dynamic_cast<const Locked*>(&failure) != nullptr;
    }
  }
  void report_failure(const Error& /*error*/, bool needs_reload) override {
    failures.push_back(needs_reload);
  }
  void show_current(Instant instant) override { shown_current.push_back(instant); }
  void show_idle(std::string_view /*reason*/) override {}
  Clock::time_point now() override { return time; }
  bool wait(const std::vector<int>& /*descriptors*/, Clock::time_point until) override {
    time = std::max(time, std::min({until, woken_at.value_or(until), gone_at}));
    return take(woken_at) || time == gone_at;
  }

  std::optional<PassRequest> due() override {
    if (script.empty() || time < next_change) return std::nullopt;
    return PassRequest();
  }
  void passed(const PassResult& /*result*/) override { next_change = time + between_changes; }
  Clock::time_point next_look() const override { return time + 100ms; }
  std::vector<int> descriptors() const override { return {}; }
  bool is_current() const override { return heard_at.has_value(); }
  Instant current_at(Instant /*asked_at*/) const override { return *heard_at; }

  std::deque<std::function<void()>> script;
  std::function<void()> checking = kSucceeds;
  Clock::duration between_changes{};
  std::optional<Clock::time_point> woken_at;
  std::optional<Clock::time_point> altered_at;
  std::optional<Instant> heard_at;

  std::vector<Pass> passes;
  std::vector<bool> failures;  // whether each needs a reload
  std::vector<Instant> shown_current;
  int sources_closed = 0;

 private:
  bool take(std::optional<Clock::time_point>& event) const {
    return event && time >= *event && std::exchange(event, std::nullopt);
  }

  Clock::time_point time = kStart;
  Clock::time_point next_change;
  Clock::time_point gone_at;
};

auto about(Clock::duration pause) { return AllOf(Ge(pause * 3 / 4), Le(pause)); }

TEST(Follower, PausesDoubleUpToAMinuteAndStartAfreshAfterASuccess) {
  Simulation server;
  server.script.assign(10, kFails);
  server.script.insert(server.script.end(), {kSucceeds, kFails, kSucceeds});
  server.run_for(1h);
  EXPECT_THAT(server.pauses(),
              ElementsAre(about(250ms), about(500ms), about(1s), about(2s), about(4s), about(8s),
                          about(16s), about(32s), about(60s), about(60s), 0s, about(250ms)));
  EXPECT_EQ(server.failures.size(), 11);
  EXPECT_EQ(server.sources_closed, 11);
}

TEST(Follower, GivingWayIsNoFailureAndDoesNotBackOff) {
  Simulation server;
  server.script.assign(5, throwing(Locked()));
  server.run_for(1min);
  EXPECT_THAT(server.pauses(), AllOf(testing::SizeIs(4), Each(800ms)));
  EXPECT_THAT(server.failures, IsEmpty());
}

TEST(Follower, ALostRaceKeepsTheSource) {
  Simulation server;
  server.script = {throwing(SourceChanged("a.db")), kSucceeds};
  server.run_for(1min);
  EXPECT_THAT(server.pauses(), ElementsAre(0s));
  EXPECT_THAT(server.failures, IsEmpty());
  EXPECT_EQ(server.sources_closed, 0);
}

TEST(Follower, DoesWithoutSubtransactionsUntilOneIsNeededAndAgainLater) {
  Simulation server;
  server.between_changes = 4s;
  server.script = {kSucceeds, kSucceeds, throwing(SubtransactionNeeded())};
  server.script.insert(server.script.end(), 4, kSucceeds);
  server.run_for(1min);
  EXPECT_THAT(server.subtransactions(), ElementsAre(true, false, false, true, true, true, false));
  EXPECT_EQ(server.pauses()[2], 0s);
  EXPECT_THAT(server.failures, IsEmpty());
}

TEST(Follower, AReloadOrNewOptionsEndThePause) {
  for (const bool reloads : {true, false}) {
    Simulation server;
    server.script.assign(9, reloads ? throwing(NeedsReload("55000", "replaced")) : kFails);
    server.script.emplace_back(kSucceeds);
    // The ninth failure comes by 64 s, and its pause lasts until after 92 s.
    (reloads ? server.woken_at : server.altered_at) = kStart + 70s;
    server.run_for(1h);
    EXPECT_THAT(server.passes.back().at, AllOf(Ge(70s), Le(71s)));
    EXPECT_THAT(server.failures, Each(reloads));
  }
}

TEST(Follower, BeingWokenDoesNotEndThePauseAfterAnotherFailure) {
  Simulation server;
  server.script.assign(10, kFails);
  server.woken_at = kStart + 70s;
  server.run_for(1h);
  EXPECT_THAT(server.pauses().back(), about(60s));
}

TEST(Follower, MakesNoPassAndBacksOffWhileItCannotReadTheServer) {
  Simulation server;
  server.script = {kSucceeds};
  server.checking = kFails;
  server.run_for(5min);
  EXPECT_THAT(server.passes, IsEmpty());
  EXPECT_THAT(server.failures.size(), AllOf(Ge(12), Le(15)));
}

TEST(Follower, ShowsAsCurrentOnlyWhatThePacerHasSeen) {
  Simulation silent;
  silent.run_for(10s);
  EXPECT_THAT(silent.shown_current, IsEmpty());

  Simulation failing;
  failing.heard_at = 7;
  failing.script.assign(100, kFails);
  failing.run_for(10s);
  EXPECT_THAT(failing.shown_current, IsEmpty());

  Simulation quiet;
  quiet.heard_at = 7;
  quiet.run_for(10s);
  EXPECT_THAT(quiet.shown_current, AllOf(testing::Not(IsEmpty()), Each(7)));
}

TEST(PassTotals, ReportsTheFirstChangeAtOnceAndTheRestEachMinute) {
  PassTotals totals;
  totals.add({.tables = {{"a", {.source_rows = 5}}}});
  EXPECT_FALSE(totals.take_due(kStart));
  const PassResult pass{.tables = {{"a", {.written = 2}}, {"b", {.quarantined = 1}}},
                        .elapsed = 1500us};
  totals.add(pass);
  EXPECT_EQ(totals.take_due(kStart)->passes, 1);
  totals.add(pass);
  totals.add(pass);
  EXPECT_FALSE(totals.take_due(kStart + 59s));
  EXPECT_EQ(summary(totals.take_due(kStart + 60s)->result),
            "4 rows across 1 table(s), 2 quarantined (3.0 ms)");
  EXPECT_FALSE(totals.take());
}

}  // namespace
}  // namespace pgsink
