#include "source/postgres/stream_pacer.h"

#include <algorithm>

#include "sink/store.h"

namespace pgsink::postgres {
namespace {

using namespace std::chrono_literals;

constexpr auto kPiece = 1s;
constexpr auto kConfirmationInterval = 500ms;
constexpr auto kLongestSilence = 10s;
// This much WAL without a change for us is worth a commit of its own, to let the source free it.
constexpr Lsn kIdleStride = Lsn{4} << 20;
constexpr std::string_view kAdminShutdown = "57P01";

}  // namespace

std::optional<PassRequest> StreamPacer::due() {
  bool news = false;
  try {
    news = link_.feed != nullptr && has_news();
  } catch (const SourceError& error) {
    // As pgsink_stop and pgsink_reload do it. The pass finds out what is to become of us.
    if (error.sqlstate != kAdminShutdown) throw;
    link_.disconnect();
  }
  if (link_.feed == nullptr || Clock::now() >= next_survey_) {
    next_survey_ = Clock::now() + std::max<Clock::duration>(link_.server.settings.interval, 100ms);
    return PassRequest{.depth = Depth::Full, .piece = kPiece};
  }
  if (!news) return std::nullopt;
  return PassRequest{.depth = Depth::Quick, .piece = kPiece};
}

bool StreamPacer::has_news() {
  Feed& feed = *link_.feed;
  if (!feed.is_streaming()) return true;
  if (Clock::now() >= next_confirmation_) confirm();
  return feed.peek() != nullptr || unfinished_ || feed.reached() > link_.applied + kIdleStride;
}

void StreamPacer::confirm() {
  next_confirmation_ = Clock::now() + kConfirmationInterval;
  const Stored stored = std::exchange(ripe_, latest_);
  if (stored.position <= confirmed_) return;
  store().make_durable(stored.wal);
  link_.feed->confirm(stored.position);
  confirmed_ = stored.position;
}

void StreamPacer::passed(const PassResult& result) {
  latest_ = {link_.applied, store().wal_written()};
  unfinished_ = result.unfinished;
}

Clock::time_point StreamPacer::next_look() const {
  return std::min(next_confirmation_, next_survey_);
}

bool StreamPacer::is_current() const {
  return Clock::now() < link_.feed->heard_at() + kLongestSilence;
}

}  // namespace pgsink::postgres
