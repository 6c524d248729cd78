#include "source/sqlite/file_set/file_queue.h"

#include <algorithm>
#include <utility>

#include "source/sqlite/file/database_stamp.h"

namespace pgsink {

FileQueue::FileQueue(std::vector<FileState> stored) {
  for (FileState& state : stored) {
    File& file = files_[state.instance];
    set_state(file, std::move(state));
  }
}

void FileQueue::look_for_changes(const FilePattern& pattern, bool all, bool were_watched) {
  const std::map<std::string, std::string> matches = pattern.find();
  for (const auto& [instance, path] : matches) {
    File& match = file(instance, path);
    const int64_t stamp = DatabaseStamp::of(path).hash;
    if (all || (match.state.stamp != stamp && (!were_watched || match.last_stamp != stamp))) {
      add_to_backlog(match);
    }
  }
  for (auto next = files_.begin(); next != files_.end();) {
    File& known = (next++)->second;
    if (known.state.health == FileState::Health::Gone || matches.contains(known.state.instance))
      continue;
    if (known.state.health != FileState::Health::New) add_to_backlog(known);
    if (!known.is_in_backlog_ && !known.due_at_) files_.erase(std::prev(next));
  }
}

void FileQueue::forget_stamps() {
  for (auto& [instance, known] : files_) known.state.stamp = known.last_stamp = std::nullopt;
}

FileQueue::File& FileQueue::file(const std::string& instance, const std::string& path) {
  File& file = files_[instance];
  file.state.instance = instance;
  file.state.path = path;
  return file;
}

void FileQueue::set_state(File& file, FileState state) {
  state.is_in_trouble() ? void(in_trouble_.insert(state.instance))
                        : void(in_trouble_.erase(state.instance));
  file.state = std::move(state);
}

void FileQueue::add_to_backlog(File& file) {
  if (!file.due_at_ && !std::exchange(file.is_in_backlog_, true)) backlog_.push_back(&file);
}

void FileQueue::visit_at(File& file, Clock::time_point time) {
  if (file.due_at_ && *file.due_at_ <= time) return;
  if (file.due_at_) due_.erase({*file.due_at_, &file});
  due_.emplace(file.due_at_.emplace(time), &file);
}

void FileQueue::put_off(File& file, std::chrono::milliseconds shortest,
                        std::chrono::milliseconds longest) {
  file.pause = std::clamp(file.pause * 2, shortest, longest);
  visit_at(file, Clock::now() + file.pause);
}

FileQueue::File* FileQueue::take_due(Clock::time_point now) {
  if (due_.empty() || due_.begin()->first > now) return nullptr;
  File* file = due_.extract(due_.begin()).value().second;
  file->due_at_.reset();
  return file;
}

FileQueue::File* FileQueue::take_from_backlog() {
  if (backlog_.empty()) return nullptr;
  File* file = backlog_.front();
  backlog_.pop_front();
  file->is_in_backlog_ = false;
  return file;
}

bool FileQueue::has_healthy_file_waiting() const {
  return has_backlog() || std::ranges::any_of(due_, [](const auto& due) {
           return !due.second->state.is_in_trouble();
         });
}

std::optional<Clock::time_point> FileQueue::next_due() const {
  if (has_backlog()) return Clock::time_point();
  return due_.empty() ? std::nullopt : std::optional(due_.begin()->first);
}

}  // namespace pgsink
