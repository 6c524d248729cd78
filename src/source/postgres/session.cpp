#include "source/postgres/session.h"

#include <fmt/core.h>

#include "base/quote.h"
#include "source/postgres/retry.h"

namespace pgsink::postgres {
namespace {

// How long a follower waits for a transaction on the source while it has one open on the target.
constexpr std::chrono::seconds kSnapshotPatience(1);

Error too_late_for_snapshot(const Server& server) {
  return {
      "25001",
      fmt::format("server \"{}\" needs a snapshot of a source in this same cluster", server.name()),
      fmt::format("Run SELECT pgsink_backfill({}) first in a transaction of its own.",
                  quote_literal(server.name())),
      "The source would wait for this transaction, which has written already."};
}

}  // namespace

Connection& CaptureSession::source() {
  if (!source_) source_.emplace(login_for(server), Connection::Use::Queries);
  return *source_;
}

bool CaptureSession::shares_cluster() {
  const Record started = source().query_one("SELECT pg_postmaster_start_time()");
  return Query("SELECT WHERE pg_postmaster_start_time() = $1::timestamptz")
      .text(started.text(0))
      .finds_row();
}

std::optional<Position> CaptureSession::adopt(const std::string& stored_position) {
  std::optional<Position> position = Position::parse(stored_position);
  slot_name_ = owner().slot_for(position);
  return position;
}

Capture& CaptureSession::plan(const Target& target, std::optional<Lsn> fork,
                              EarlierNames earlier_names) {
  states = read_table_states(target);
  seen_by_capture = EndedTransactions::by_now(source());
  return capture.emplace(plan_capture(source(), server.settings, slot_name_,
                                      {states, applied, fork, std::move(earlier_names)}));
}

void CaptureSession::warn_once(const Finding& warning) {
  if (!warnings_given_.insert(warning.message).second) return;
  store().warn({sqlstate::kWarning,
                fmt::format("server \"{}\": {}", server.name(), warning.message), warning.hint});
}

void CaptureSession::create_publication() {
  if (!following) drop_on_abort(login(), slot_name_);
  publication().create();
  if (following) unused_publication_ = {login(), publication().oid_if_complete()};
}

void CaptureSession::begin_snapshot() {
  early_snapshot = std::make_unique<Snapshot>(login(), slot_name_);
  if (following && shares_cluster()) throw SnapshotNotReady();
  std::string obstacle;
  for (auto next_look = Clock::now() + kSnapshotPatience; !early_snapshot->is_ready();
       early_snapshot->await()) {
    if (!obstacle.empty() || Clock::now() < next_look) continue;
    next_look = Clock::now() + kSnapshotPatience;
    obstacle = early_snapshot->obstacle(source());
    if (obstacle.empty()) continue;
    if (following) throw SnapshotNotReady();
    store().notice(obstacle);
  }
}

std::unique_ptr<Snapshot> CaptureSession::take_snapshot() {
  // Another session's pass may have gone past it.
  if (early_snapshot != nullptr && applied > early_snapshot->lsn()) early_snapshot.reset();
  if (early_snapshot == nullptr) {
    if (!following && shares_cluster()) throw too_late_for_snapshot(server);
    begin_snapshot();
  }
  if (std::exchange(unused_publication_, std::nullopt) && applied == 0)
    drop_on_abort(login(), slot_name_);
  return std::move(early_snapshot);
}

void CaptureSession::drop_unused_publication() noexcept {
  if (!unused_publication_) return;
  const auto& [login, oid] = *unused_publication_;
  try {
    Connection source(login, Connection::Use::CleanUp);
    // Another session may have loaded meanwhile, through this publication or a new one.
    if (Publication(source, slot_name_).oid_if_complete() == oid &&
        !Slot(source, slot_name_).status().exists) {
      source.query("DROP PUBLICATION " + quote_name(slot_name_));
    }
  } catch (const std::exception&) {
    // It retains no WAL, and the next load or pgsink_stop drops it.
  }
}

void CaptureSession::forget() {
  feed.reset();
  capture.reset();
}

void CaptureSession::disconnect() {
  forget();
  early_snapshot.reset();
  source_.reset();
}

}  // namespace pgsink::postgres
