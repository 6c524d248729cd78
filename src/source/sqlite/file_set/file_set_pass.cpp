#include "source/sqlite/file_set/file_set_pass.h"

#include <fmt/core.h>

#include <thread>

#include "sink/history.h"

namespace pgsink {
namespace {

using namespace std::chrono_literals;

// A commit in any file waits for the end of the pass that is running.
constexpr auto kFollowersPass = 100ms;
constexpr int kMostWarnings = 20;

}  // namespace

FileSetPass::FileSetPass(const Target& target, SourceState& state, const PassRequest& request,
                         FileQueue& queue, FileVisitor& visitor, bool is_followers)
    : target_(target),
      state_(state),
      request_(request),
      queue_(queue),
      visitor_(visitor),
      is_followers_(is_followers) {
  // A follower's full pass has looked at the target once, for all files.
  if (is_followers) request_.depth = Depth::Recent;
  if (!is_followers) request_.piece.reset();
}

std::vector<TableResult> FileSetPass::run() {
  // Each file has a subtransaction, so that its failure undoes nothing of the others.
  store().skip_subtransactions(false);
  is_followers_ ? visit_for_a_while() : visit_until_done();
  if (warnings_ > kMostWarnings) {
    store().warn({sqlstate::kWarning,
                  fmt::format("there are warnings for {} more files", warnings_ - kMostWarnings),
                  "The view pgsink_files has each file's state."});
  }
  std::vector<TableResult> tables;
  for (const auto& [table, tally] : tallies_) tables.push_back({table, tally});
  return tables;
}

void FileSetPass::visit_until_done() {
  for (;;) {
    FileQueue::File* file = queue_.take_from_backlog();
    if (file == nullptr) file = queue_.take_due(Clock::now());
    if (file != nullptr) {
      visit(*file);
    } else if (queue_.next_due()) {
      std::this_thread::sleep_for(1ms);
    } else {
      return;
    }
    store().check_interrupts();
  }
}

// Both kinds of file get a turn in each pass, so neither can starve the other.
void FileSetPass::visit_for_a_while() {
  const Clock::time_point start = Clock::now();
  const auto has_time = [&] { return Clock::now() < start + kFollowersPass; };
  for (FileQueue::File* file = nullptr; has_time() && (file = queue_.take_due(start)) != nullptr;) {
    visit(*file);
  }
  while (FileQueue::File* file = queue_.take_from_backlog()) {
    visit(*file);
    if (!has_time()) break;
  }
}

void FileSetPass::visit(FileQueue::File& file) {
  const Instant started = current_instant();
  FileVisitor::Visit visit = visitor_.visit(target_, file.state, request_);
  if (waits_for_lock(file, visit)) return;
  if (visit.error && request_.instance) throw Error(*visit.error);
  for (const auto& [table, tally] : visit.result.tables) tallies_[table] += tally;
  report(file.state, visit, started);
  if (!request_.dry_run && visit.state != file.state) write_file_state(target_, visit.state);
  file.last_stamp = visit.stamp;
  if (is_followers_) requeue(file, visit);
  queue_.set_state(file, std::move(visit.state));
}

// The other files go on meanwhile, and many that are locked wait side by side.
bool FileSetPass::waits_for_lock(FileQueue::File& file, const FileVisitor::Visit& visit) {
  if (!visit.is_locked) file.locked_since.reset();
  if (visit.is_locked && !file.locked_since) file.locked_since = Clock::now();
  if (!file.locked_since || Clock::now() > *file.locked_since + FileImage::kPatience) return false;
  queue_.put_off(file, 5ms, 500ms);
  return true;
}

void FileSetPass::report(const FileState& before, FileVisitor::Visit& visit, Instant started) {
  const std::string who =
      fmt::format("instance \"{}\" of server \"{}\"", before.instance, target_.server().name());
  HistoryEntry entry{started, current_instant() - started, 1, visit.result.total(&Tally::written)};
  if (const std::optional<Error>& error = visit.error) {
    entry.error = visit.state.last_error = status_line(*error);
    if (!is_followers_ || before.last_error != entry.error) {
      warn({sqlstate::kWarning, fmt::format("{} failed: {}", who, error->message), error->hint,
            error->detail});
    }
    if (!request_.dry_run) ++state_.pass_errors_total;
  }
  const int64_t differences = visit.result.total(&Tally::missing) +
                              visit.result.total(&Tally::different) +
                              visit.result.total(&Tally::extra);
  if (request_.dry_run && differences > 0) {
    warn({sqlstate::kWarning, fmt::format("{} differs in {} row(s)", who, differences)});
  }
  // A follower's passes are in the server's own minutes.
  if (!request_.dry_run && (visit.error || (!is_followers_ && entry.rows_changed > 0))) {
    const Server of_file{.settings = settings_of_file(target_.settings(), before.instance, "")};
    add_to_history(Target(target_, of_file), entry);
  }
}

void FileSetPass::requeue(FileQueue::File& file, const FileVisitor::Visit& visit) {
  if (visit.error) {
    queue_.put_off(file, 1s, 60s);
  } else if (visit.result.unfinished) {
    queue_.add_to_backlog(file);
  } else if (visit.has_hidden_commit) {
    queue_.put_off(file, 1ms, 60s);
  } else {
    file.pause = {};
  }
}

void FileSetPass::warn(const Error& warning) {
  if (++warnings_ <= kMostWarnings) store().warn(warning);
}

}  // namespace pgsink
