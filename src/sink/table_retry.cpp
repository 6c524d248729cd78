#include "sink/table_retry.h"

#include <algorithm>

#include "sink/swaps.h"

namespace pgsink {
namespace {

using namespace std::chrono_literals;

// Up to this many blocked rows are simply looked at in every pass, by a follower and by a single
// call.
constexpr int64_t kFewForFollower = 100;
constexpr int64_t kFewForCall = 1000;

// A follower spends at most this share of its time on more, and seldom repeats a write that fails.
constexpr int kPausePerWork = 20;
constexpr auto kPauseAfterWrites = 10s;

constexpr int kMostFailedSwaps = 2;

}  // namespace

bool TableRetry::is_needed(const RetryTable& table, Earlier earlier) {
  return earlier >= Earlier::Frugal || !table.applier.settlement().queue.is_empty() ||
         table.applier.writer().stuck_delete || table.quarantine.has_archived();
}

TableRetry::TableRetry(const Target& target, const RetryTable& table, Earlier earlier)
    : target_(target),
      table_(table),
      applier_(table.applier),
      earlier_(earlier),
      has_queued_all_(earlier == Earlier::None) {
  if (earlier >= Earlier::Frugal) counts_ = count_entries();
  if (earlier != Earlier::PutOff &&
      (needs_gate(counts_) || !applier_.settlement().queue.is_empty()))
    gate();
  if (counts_.blocked > 0 && !needs_gate({.blocked = counts_.blocked})) queue(Retry::Blocked);
  if (earlier >= Earlier::Frugal && !needs_gate(counts_)) has_queued_all_ = true;
}

TableRetry::Counts TableRetry::count_entries() const {
  const auto count = [&](Retry retry) { return table_.quarantine.count(retry, kFewForCall + 1); };
  return {count(Retry::Blocked), count(Retry::Unknown), count(Retry::Archived)};
}

bool TableRetry::needs_gate(const Counts& counts) const {
  return counts.unknown + counts.archived > 0 ||
         counts.blocked > (earlier_ == Earlier::Thorough ? kFewForCall : kFewForFollower);
}

const RetryGate& TableRetry::gate() {
  if (gate_) return *gate_;
  const Obstacles& obstacles = applier_.writer().expect_rejections();
  return gate_.emplace(target_, applier_.table(), obstacles,
                       obstacles.has_conflicts() || counts_.archived > 0);
}

void TableRetry::queue(Retry retry) {
  table_.quarantine.each_locator(applier_.table().plan(), retry, [&](const Locator& row) {
    applier_.settlement().queue.push(row);
  });
}

// It is asked in every round, since the rows that another table has taken may open the gate.
bool TableRetry::queue_earlier_rows() {
  if (has_queued_all_ || earlier_ == Earlier::PutOff) return false;
  // A newly rejected update may be the missing part of a swap.
  const bool is_due = applier_.rejected_updates > 0 && applier_.settlement().has_unrecorded_rows;
  const bool can_afford_doubt = earlier_ == Earlier::Thorough &&
                                counts_.blocked + counts_.unknown + counts_.archived <= kFewForCall;
  if (!is_due && !table_.quarantine.has_archived() && !gate().is_open(counts_.unknown > 0) &&
      !(can_afford_doubt && gate().is_in_doubt())) {
    return false;
  }
  if (needs_gate({.blocked = counts_.blocked})) queue(Retry::Blocked);
  queue(Retry::Unknown);
  queue(Retry::Archived);
  has_queued_all_ = true;
  return true;
}

void TableRetry::read(const LocatorQueue& rows, bool describes_all, bool backwards,
                      const std::function<void(Batch&)>& consume) const {
  rows.each_chunk([&](std::vector<Locator> chunk) {
    if (backwards) std::ranges::reverse(chunk);
    table_.read(std::move(chunk), describes_all, consume);
  });
}

// The rows that are still rejected are queued anew.
void TableRetry::apply_queue(Round round, bool backwards) {
  applier_.rejected_updates = 0;
  read(std::exchange(applier_.settlement().queue, {}), round == Round::Last, backwards,
       [&](Batch& batch) { applier_.apply(batch, round); });
}

void TableRetry::swap_values() {
  Settlement& settlement = applier_.settlement();
  LocatorQueue waiting = std::exchange(settlement.queue, {});
  const Swapped swapped = swap_unique_values(
      applier_, [&](const auto& consume) { read(waiting, false, false, consume); });
  settlement.queue = std::move(waiting);
  settlement.updates_need_trial = swapped == Swapped::Failed;
  if (swapped != Swapped::Failed) return;
  ++failed_swaps_;
  settlement.has_unrecorded_rows = true;
}

bool TableRetry::try_rows(bool backwards) {
  const auto start = std::chrono::steady_clock::now();
  const int64_t written_before = applier_.tally.written;
  // Even a write that fails is counted in the statistics, and so opens the other tables' gates.
  const bool may_open_gates = queue_earlier_rows() && counts_.unknown > 0;
  if (std::exchange(applier_.writer().stuck_delete, {})) table_.remove_extra_rows();
  apply_queue(Round::Again, backwards);
  if (applier_.rejected_updates > 1 && failed_swaps_ < kMostFailedSwaps &&
      applier_.writer().expect_rejections().has_conflicts()) {
    swap_values();
  }
  spent_ += std::chrono::steady_clock::now() - start;
  return may_open_gates || applier_.tally.written > written_before;
}

bool TableRetry::record_rest() {
  if (const std::optional<Error>& stuck = applier_.writer().stuck_delete) throw Error(*stuck);
  const int64_t written_before = applier_.tally.written;
  if (applier_.settlement().has_unrecorded_rows) apply_queue(Round::Last, false);
  return applier_.tally.written > written_before;
}

void TableRetry::finish(bool is_settled) {
  const bool has_changed =
      applier_.settlement().has_unrecorded_rows || table_.quarantine.has_archived();
  if (gate_ && has_queued_all_ && is_settled) {
    const Counts left = count_entries();
    // The fewest that any kind of pass would gate, since a follower may come after a single call.
    if (left.unknown + left.archived > 0 || left.blocked > kFewForFollower)
      gate_->close(left.unknown > 0);
  } else if (!is_settled || (has_changed && (has_queued_all_ || earlier_ == Earlier::PutOff))) {
    RetryGate::leave_open(target_, applier_.table());
  }
}

TableRetry::Duration TableRetry::pause() const {
  if (!needs_gate(counts_)) return {};
  const bool has_written = counts_.unknown > 0 && has_queued_all_;
  return std::max<Duration>(spent_ * kPausePerWork, has_written ? kPauseAfterWrites : 0s);
}

}  // namespace pgsink
