#include "source/sqlite/file_set/file_set_pacer.h"

#include <algorithm>
#include <filesystem>

namespace pgsink {
namespace {

using namespace std::chrono_literals;

constexpr auto kPoll = 700ms;
// A full pass asks for the times of every file, so it comes less often for thousands of them.
constexpr auto kIntervalForEachFile = 5ms;

}  // namespace

void FileSetPacer::take_in_events(FileQueue* queue) {
  const FilePattern& pattern = source_.pattern();
  const Clock::time_point now = Clock::now();
  std::set<std::string> paths;
  const bool is_complete = events_.drain([&](const std::string& directory, std::string_view name) {
    if (!name.ends_with("-shm")) paths.insert(database_of(std::filesystem::path(directory) / name));
  });
  must_search_ |= !is_complete;
  source_.were_watched &= is_complete;
  for (const std::string& path : paths) {
    const std::optional<std::string> instance = pattern.instance_of(path);
    if (!instance) must_search_ |= pattern.leads_to_match(path);
    if (!instance || queue == nullptr) continue;
    FileQueue::File& file = queue->file(*instance, path);
    // A file in trouble may be written all the time, and each attempt is recorded.
    queue->visit_at(file, file.state.is_in_trouble() ? now + 500ms : now);
  }
}

// The watches come first, so that nothing can appear unseen between the two steps.
void FileSetPacer::search(FileQueue* queue) {
  const Clock::time_point start = Clock::now();
  must_search_ = !events_.watch(source_.pattern().directories()).empty();
  source_.looked_at = current_instant();
  if (queue != nullptr) queue->look_for_changes(source_.pattern(), false, source_.were_watched);
  source_.were_watched = !must_search_;
  const Clock::time_point end = Clock::now();
  next_search_ =
      end + (must_search_ ? kPoll : std::min<Clock::duration>((end - start) * 10, kPoll));
}

std::optional<PassRequest> FileSetPacer::due() {
  FileQueue* queue = source_.queue();
  const Clock::time_point now = Clock::now();
  const Instant asked_at = current_instant();
  take_in_events(queue);
  is_in_full_pass_ = queue == nullptr || now >= next_full_pass_;
  if (must_search_ && now >= next_search_) search(queue);
  if (!must_search_) source_.looked_at = asked_at;
  if (!is_in_full_pass_ && queue->next_due().value_or(Clock::time_point::max()) > now) {
    return std::nullopt;
  }
  return PassRequest{.depth = is_in_full_pass_ ? Depth::Full : Depth::Recent, .piece = 200ms};
}

void FileSetPacer::passed(const PassResult& result) {
  is_current_ = result.current_at.value_or(0) != 0;
  if (!std::exchange(is_in_full_pass_, false)) return;
  const auto files = std::ssize(source_.queue()->files());
  next_full_pass_ =
      Clock::now() + std::max<Clock::duration>(settings_.interval, kIntervalForEachFile * files);
}

Clock::time_point FileSetPacer::next_look() const {
  constexpr Clock::time_point kNever = Clock::time_point::max();
  return std::min({next_full_pass_, must_search_ ? next_search_ : kNever,
                   source_.queue()->next_due().value_or(kNever)});
}

std::vector<int> FileSetPacer::descriptors() const {
  return events_.descriptor() >= 0 ? std::vector{events_.descriptor()} : std::vector<int>();
}

}  // namespace pgsink
