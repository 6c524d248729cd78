#include "sink/rejected_rows.h"

#include <algorithm>
#include <deque>

#include "sink/table_retry.h"

namespace pgsink {
namespace {

constexpr int kMostRounds = 100;

}  // namespace

std::set<std::string> RejectedRows::tables_to_retry(const Target& target) {
  waiting_ = Quarantine::tables_with_retries(target);
  paused_.clear();
  next_try_.reset();
  std::set<std::string> due = waiting_;
  for (const auto& [table, until] : paused_until_) {
    if (until <= Time::clock::now() || due.erase(table) == 0) continue;
    paused_.insert(table);
    next_try_ = std::min(next_try_.value_or(until), until);
  }
  return due;
}

void RejectedRows::retry(const Target& target, const std::vector<RetryTable>& tables) {
  const bool is_thorough = std::exchange(is_first_pass_, false);
  std::deque<TableRetry> retries;
  for (const RetryTable& table : tables) {
    const std::string& name = table.applier.table().plan().name;
    TableRetry::Earlier earlier = TableRetry::Earlier::None;
    if (paused_.contains(name)) {
      earlier = TableRetry::Earlier::PutOff;
    } else if (waiting_.contains(name) || table.quarantine.has_archived()) {
      earlier = is_thorough ? TableRetry::Earlier::Thorough : TableRetry::Earlier::Frugal;
    }
    if (TableRetry::is_needed(table, earlier)) retries.emplace_back(target, table, earlier);
  }
  if (retries.empty()) return;
  // Failures are expected from here on.
  store().skip_subtransactions(false);

  bool progress = true;
  for (int round = 0; progress && round < kMostRounds; ++round) {
    progress = false;
    for (TableRetry& table : retries) progress |= table.try_rows(round % 2 == 0);
  }
  for (TableRetry& table : retries) progress |= table.record_rest();
  for (TableRetry& table : retries) {
    table.finish(!progress);
    const auto pause = table.pause();
    if (pause.count() > 0) paused_until_[table.name()] = Time::clock::now() + pause;
  }
}

}  // namespace pgsink
