#include "source/sqlite/file_watch.h"

#include "source/sqlite/file/paths.h"

#ifdef __linux__
#include <sys/inotify.h>
#endif

#include <filesystem>

namespace pgsink {

FileWatch::FileWatch(std::string path) : path_(std::move(path)) { has_changed(); }

bool FileWatch::has_changed() {
  const std::string file = real_path(path_);
  if (!watching_ || file != watched_file_) watch(file);
  const bool notified = drain_events(file);
  // Times are coarse, so only the events see every write; only the stamps work everywhere.
  const std::array stamps = {FileStamp::of(file), FileStamp::of(file + "-wal")};
  return !std::exchange(stamps_, stamps)[1].proves_untouched(stamps[1]) || notified;
}

#ifdef __linux__

// The directory, because the files come and go.
void FileWatch::watch(const std::string& file) {
  if (events_.get() < 0) events_.reset(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  watched_file_ = file;
  watching_ = inotify_add_watch(events_.get(), std::filesystem::path(file).parent_path().c_str(),
                                IN_MODIFY | IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF) >= 0;
}

bool FileWatch::drain_events(const std::string& file) {
  const std::string name = std::filesystem::path(file).filename();
  bool notified = false;
  alignas(inotify_event) char buffer[4096];
  for (ssize_t size = 0; (size = read(events_.get(), buffer, sizeof buffer)) > 0;) {
    for (const char* next = buffer; next < buffer + size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(next);
      next += sizeof(inotify_event) + event->len;
      if ((event->mask & (IN_IGNORED | IN_MOVE_SELF)) != 0) watching_ = false;
      notified |= event->len == 0 || event->name == name || event->name == name + "-wal";
    }
  }
  return notified;
}

#else

void FileWatch::watch(const std::string& /*file*/) {}

bool FileWatch::drain_events(const std::string& /*file*/) { return false; }

#endif

}  // namespace pgsink
