#include "source/sqlite/file_pacer.h"

#include <fmt/core.h>

#include <algorithm>

#include "source/sqlite/sqlite_source.h"

namespace pgsink {
namespace {

using namespace std::chrono_literals;

constexpr auto kFilePoll = 100ms;

}  // namespace

FilePacer::FilePacer(const Settings& settings, const SqliteSource& source)
    : settings_(settings), source_(source), watch_(settings.database) {
  if (!settings.wake.empty()) stream_.emplace(settings.wake);
}

void FilePacer::take_in_news() {
  const FileWatch::News news = watch_.look(source_.position());
  const bool nudged = stream_ && stream_->take_events();
  has_news_ |= news.may_have_commit || nudged;
  if (news.was_written) written_at_ = Clock::now();
  if (const std::optional<std::string> why = stream_ ? stream_->take_outage() : std::nullopt) {
    store().warn({sqlstate::kIoError,
                  fmt::format("the event stream of server \"{}\" at \"{}\" is unavailable",
                              settings_.server, settings_.wake),
                  "The follower carries on without it, and reconnects when it can.", *why + "."});
  }
}

std::optional<PassRequest> FilePacer::due() {
  const Clock::time_point now = Clock::now();
  take_in_news();
  const bool is_full = now >= next_full_pass_;
  has_news_ |= is_full || now >= source_.next_work().value_or(Clock::time_point::max());
  if (!has_news_ || now < not_before_) return std::nullopt;
  // If the pass loses a race with the owner, passed() is not called, and the news still stands.
  watch_.pass_begins();
  began_at_ = now;
  not_before_ = now + 1ms;
  depth_ = is_full ? Depth::Full : Depth::Recent;
  // Pieces grow with a load: a crash loses a bounded share, and commits stay few.
  const auto so_far =
      std::chrono::duration_cast<std::chrono::milliseconds>(now - loading_since_.value_or(now));
  return PassRequest{.depth = depth_,
                     .piece = std::clamp<std::chrono::milliseconds>(so_far, 200ms, 5s)};
}

void FilePacer::passed(const PassResult& result) {
  const Clock::time_point now = Clock::now();
  has_news_ = false;
  if (source_.has_read_all_writes()) written_at_ = {};
  // Commits that come meanwhile share the next pass.
  not_before_ = now + std::min<Clock::duration>((now - began_at_) / 4, 10ms);
  // Without a WAL, every pass hashes the whole file, which must not take a whole core.
  if (!result.unfinished && !source_.has_gap() && source_.position().wal.frame == 0 &&
      source_.position().database.size > FileImage::kLargestCopy) {
    not_before_ = now + std::min<Clock::duration>(now - began_at_, 1s);
  }
  if (result.unfinished) {
    loading_since_ = loading_since_.value_or(began_at_);
    next_full_pass_ = now;
  } else {
    loading_since_.reset();
    if (depth_ == Depth::Full) next_full_pass_ = now + settings_.interval;
  }
}

bool FilePacer::is_current() const { return !has_news_ && !source_.has_gap(); }

Clock::time_point FilePacer::next_look() const {
  if (has_news_) return not_before_;
  const Clock::time_point now = Clock::now();
  // Nothing tells of the commit that follows a write, so the looks go on at growing distances.
  const Clock::duration pause = std::min<Clock::duration>(
      (now - written_at_) / 2, watch_.descriptor() < 0 ? Clock::duration(kFilePoll) : 1h);
  return std::min({now + std::max<Clock::duration>(pause, 1ms), next_full_pass_,
                   source_.next_work().value_or(Clock::time_point::max())});
}

std::vector<int> FilePacer::descriptors() const {
  std::vector<int> descriptors;
  // With a pass due already, more news would only wake us for nothing.
  if (has_news_) return descriptors;
  if (watch_.descriptor() >= 0) descriptors.push_back(watch_.descriptor());
  if (stream_) descriptors.push_back(stream_->descriptor());
  return descriptors;
}

}  // namespace pgsink
