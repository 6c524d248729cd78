#include "source/sqlite/file_pacer.h"

#include <fmt/core.h>

#include <algorithm>

#include "source/sqlite/sqlite_source.h"

namespace pgsink {
namespace {

using namespace std::chrono_literals;

constexpr auto kFilePoll = 100ms;
constexpr auto kSurveyPoll = 10ms;

// SQLite resets its WAL at 4 MB if no reader is in the way. One that grows on needs a longer gap.
constexpr int64_t kLargeWalBytes = int64_t{12} << 20;
constexpr auto kCheckpointGap = 30ms;

}  // namespace

FilePacer::FilePacer(const Settings& settings, SqliteSource& replicator)
    : settings_(settings),
      replicator_(replicator),
      schedule_(settings.interval),
      watch_(settings.database) {
  if (!settings.wake.empty()) stream_.emplace(settings.wake);
}

void FilePacer::take_in_news() {
  const bool nudged = stream_ && stream_->take_events();
  if (watch_.has_changed() || nudged) schedule_.source_changed(Clock::now());
  if (const std::optional<std::string> why = stream_ ? stream_->take_outage() : std::nullopt) {
    store().warn({sqlstate::kIoError,
                  fmt::format("the event stream of server \"{}\" at \"{}\" is unavailable",
                              settings_.server, settings_.wake),
                  "The follower carries on without it, and reconnects when it can.", *why + "."});
  }
  if (schedule_.is_surveying()) {
    // Another session's pass drops the survey; the full pass then makes its own.
    const BackgroundSurvey* survey = replicator_.background_survey();
    if (survey == nullptr) schedule_.survey_finished({});
    if (survey != nullptr && survey->finished()) schedule_.survey_finished(survey->elapsed());
  }
}

std::optional<PassRequest> FilePacer::due() {
  take_in_news();
  const Clock::time_point now = Clock::now();
  const Schedule::Next next = schedule_.next(now);
  if (next.at > now) return std::nullopt;
  schedule_.started(next.work, now);
  return request_for(next.work);
}

PassRequest FilePacer::request_for(Schedule::Work work) {
  switch (work) {
    case Schedule::Work::Load: {
      // Pieces grow with the load: a crash loses a bounded share, and commits stay few.
      const auto so_far =
          std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - created_at_);
      return {.depth = schedule_.is_between_pieces() ? Depth::Recent : Depth::Full,
              .piece = std::clamp<std::chrono::milliseconds>(so_far, 200ms, 5s)};
    }
    case Schedule::Work::Compare:
      return {.depth = Depth::Full};
    case Schedule::Work::Quick:
      return {.depth = Depth::Quick};
    case Schedule::Work::Survey:
      replicator_.survey_in_background();
      [[fallthrough]];
    default:
      return {.depth = Depth::Recent};
  }
}

void FilePacer::passed(const PassResult& result) {
  const Clock::time_point now = Clock::now();
  schedule_.finished(now, result.unfinished);
  const bool wal_grew = watch_.wal_bytes() > wal_bytes_;
  wal_bytes_ = watch_.wal_bytes();
  if (wal_grew && wal_bytes_ > kLargeWalBytes && !schedule_.is_surveying()) {
    schedule_.stand_back(now + kCheckpointGap);
  }
}

Clock::time_point FilePacer::next_look() const {
  const Clock::time_point now = Clock::now();
  Clock::time_point look = schedule_.next(now).at;
  if (schedule_.is_surveying()) look = std::min(look, now + kSurveyPoll);
  if (watch_.descriptor() < 0) look = std::min(look, now + kFilePoll);
  return look;
}

std::vector<int> FilePacer::descriptors() const {
  std::vector<int> descriptors;
  // With a pass due already, more news would only wake us for nothing.
  if (!schedule_.has_caught_up()) return descriptors;
  if (watch_.descriptor() >= 0) descriptors.push_back(watch_.descriptor());
  if (stream_) descriptors.push_back(stream_->descriptor());
  return descriptors;
}

}  // namespace pgsink
