#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "sink/file_state.h"
#include "source/pacer.h"
#include "source/sqlite/file_set/file_pattern.h"

namespace pgsink {

// The files of a set, and the order in which passes visit them. A file that was just written comes
// before the backlog, so a first load of thousands does not hold up those that are current.
class FileQueue {
 public:
  struct File {
    FileState state;
    // The stamp at its last complete pass, even if that had not settled.
    std::optional<int64_t> last_stamp;
    std::chrono::milliseconds pause{};  // the length of its last put_off()
    std::optional<Clock::time_point> locked_since;

   private:
    friend class FileQueue;
    std::optional<Clock::time_point> due_at_;
    bool is_in_backlog_ = false;
  };

  explicit FileQueue(std::vector<FileState> stored);

  // Adds to the backlog each file that is new, has changed or is gone, and with `all` the rest too.
  // `were_watched` says that any write since the last pass has been reported.
  void look_for_changes(const FilePattern& pattern, bool all, bool were_watched);
  void forget_stamps();

  std::map<std::string, File>& files() { return files_; }
  // Adds it if it is new.
  File& file(const std::string& instance, const std::string& path);
  int64_t count_in_trouble() const { return std::ssize(in_trouble_); }
  const File& first_in_trouble() const { return files_.at(*in_trouble_.begin()); }
  void set_state(File& file, FileState state);

  void add_to_backlog(File& file);
  // Does nothing if the file is due earlier already.
  void visit_at(File& file, Clock::time_point time);
  // Waits twice as long as the last time, within these bounds.
  void put_off(File& file, std::chrono::milliseconds shortest, std::chrono::milliseconds longest);

  // Each returns null if there is none.
  File* take_due(Clock::time_point now);
  File* take_from_backlog();

  bool has_backlog() const { return !backlog_.empty(); }
  // Whether a file that is not in trouble is waiting for its visit.
  bool has_healthy_file_waiting() const;
  std::optional<Clock::time_point> next_due() const;

 private:
  std::map<std::string, File> files_;
  std::set<std::string> in_trouble_;
  std::set<std::pair<Clock::time_point, File*>> due_;
  std::deque<File*> backlog_;
};

}  // namespace pgsink
