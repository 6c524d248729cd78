#include "source/postgres/stream_pacer.h"

#include <algorithm>

#include "sink/store.h"

namespace pgsink::postgres {
namespace {

using namespace std::chrono_literals;

constexpr auto kPiece = 1s;
constexpr auto kTick = 500ms;
// This much WAL without a change for us is worth a commit of its own, to let the source free it.
constexpr Lsn kIdleCommitBytes = Lsn{4} << 20;
constexpr std::string_view kAdminShutdown = "57P01";

}  // namespace

std::optional<PassRequest> StreamPacer::due() {
  std::optional<Depth> depth = Depth::Full;
  try {
    if (session_.early_snapshot != nullptr) {
      depth = watch_snapshot();
    } else if (session_.feed != nullptr) {
      depth = watch_stream();
    }
  } catch (const SourceError& error) {
    // pgsink_stop and pgsink_reload terminate the WAL sender, so this is no failure. The next pass
    // reads the state that they left.
    if (error.sqlstate != kAdminShutdown) throw;
    session_.disconnect();
  }
  // The next stream may be that of another slot or timeline.
  if (session_.feed == nullptr) latest_ = at_last_tick_ = confirmed_ = {};
  if (!depth) return std::nullopt;
  if (depth == Depth::Full) {
    next_catalog_check_ =
        Clock::now() + std::max<Clock::duration>(session_.server.settings.interval, 100ms);
  }
  return PassRequest{.depth = *depth, .piece = kPiece};
}

bool StreamPacer::ticks() {
  if (Clock::now() < next_tick_) return false;
  next_tick_ = Clock::now() + kTick;
  return true;
}

// A pass that is run before the snapshot is ready only records what it waits for.
std::optional<Depth> StreamPacer::watch_snapshot() {
  Snapshot& snapshot = *session_.early_snapshot;
  if (snapshot.is_ready()) return Depth::Full;
  if (!ticks()) return std::nullopt;
  const std::string reason = snapshot.obstacle(session_.source());
  if (reason.empty() || std::exchange(session_.waiting_for, reason) == reason) return std::nullopt;
  return Depth::Quick;
}

std::optional<Depth> StreamPacer::watch_stream() {
  Feed& feed = *session_.feed;
  Connection& source = session_.source();
  // The catalogs are read inside a transaction, so only of a source that has just answered.
  const bool is_check_due = Clock::now() >= next_catalog_check_;
  if (session_.lag.collect(source) && is_check_due) return Depth::Full;
  const bool is_tick = ticks();
  if (is_tick || is_check_due) session_.lag.ask(source);
  if (!feed.is_streaming()) return Depth::Quick;
  if (is_tick) confirm();
  if (feed.peek() != nullptr || unfinished_ ||
      feed.reached() > session_.applied + kIdleCommitBytes) {
    return Depth::Quick;
  }
  current_at_ = session_.lag.current_at(feed.reached());
  return std::nullopt;
}

void StreamPacer::confirm() {
  const Stored stored = std::exchange(at_last_tick_, latest_);
  if (stored.position <= confirmed_.position) return;
  store().make_durable(stored.wal);
  session_.feed->confirm(stored.position);
  confirmed_ = stored;
}

void StreamPacer::passed(const PassResult& result) {
  latest_ = {session_.applied, store().wal_written()};
  unfinished_ = result.unfinished;
}

Clock::time_point StreamPacer::next_look() const {
  if (session_.feed == nullptr || session_.source().is_asking()) return next_tick_;
  return std::min(next_tick_, next_catalog_check_);
}

std::vector<int> StreamPacer::descriptors() const {
  if (session_.early_snapshot != nullptr) return {session_.early_snapshot->descriptor()};
  std::vector<int> watched = {session_.feed->descriptor()};
  if (session_.source().is_asking()) watched.push_back(session_.source().descriptor());
  return watched;
}

}  // namespace pgsink::postgres
