#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/finding.h"
#include "plan/plan.h"
#include "sink/source_state.h"
#include "sink/upkeep.h"
#include "source/pacer.h"
#include "source/request.h"

namespace pgsink {

// The source is no longer the one that the target's positions belong to.
class NeedsReload : public Error {
 public:
  using Error::Error;
};

// What differs between the kinds of server. It lives for one call, or for as long as a follower's
// passes succeed and its server stays the same. Its methods run as the server's owner.
class Source {
 public:
  Source() = default;
  virtual ~Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  // Comes before a pass's transaction has written or locked any row.
  virtual void prepare(const PassRequest& /*request*/) {}

  // The caller holds `state`, and stores it afterwards.
  virtual PassResult pass(const Target& target, SourceState& state, const PassRequest& request) = 0;

  // The tables that the pass which has just succeeded was asked for.
  virtual TablePlans tables_of_pass(const PassRequest& request) = 0;

  // Drops what it remembers of the target, to which another session's pass may have written.
  virtual void forget_target() = 0;

  // Drops what pgsink has made on the source, for pgsink_stop and pgsink_reload.
  virtual void release(const Target& target, SourceState& state) = 0;

  // Tells a follower when to run which pass. It must not outlive this object.
  virtual std::unique_ptr<Pacer> pacer() = 0;

  // For run_pass: the server's count of passes after the last one that this object ran.
  std::optional<int64_t> passes_known;
  Upkeep upkeep;
};

// One file or one database, which has a plan. A set of files has one for each.
class SingleSource : public Source {
 public:
  // Looks at the source as it is now. Changes nothing.
  virtual Plan plan() = 0;
  // The same, with what the target and the source's values add to it.
  virtual Plan plan_for(const Target& /*target*/) { return plan(); }

  // Doctor's checks of the source, beyond those of the plan.
  virtual void examine(const Target& target, const Plan& plan, Findings& findings) = 0;
};

}  // namespace pgsink
