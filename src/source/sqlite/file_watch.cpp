#include "source/sqlite/file_watch.h"

#include <sys/inotify.h>

#include <filesystem>

#include "base/error.h"
#include "source/sqlite/file/paths.h"

namespace pgsink {

FileWatch::News FileWatch::look(const FilePosition& read) {
  const std::string file = real_path(path_);
  if (!watching_ || file != watched_file_) watch(file);
  const bool was_written = drain_events(file);
  const FileStamp database = FileStamp::of(file);
  seen_ = {};
  try {
    if (const auto index = WalIndex::read(ReadOnlyFile(file + "-shm"))) {
      seen_.last_commit = index->last_commit;
      const bool is_known =
          seen_.last_commit == read.wal || seen_.last_commit == known_.last_commit;
      return {was_written, !is_known || database.inode != read.database.inode};
    }
  } catch (const Error&) {
    return {was_written, true};  // the pass will say what is wrong
  }
  seen_.wal = FileStamp::of(file + "-wal");
  return {was_written,
          !read.database.proves_untouched(database) || !known_.wal.proves_unwritten(seen_.wal)};
}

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

}  // namespace pgsink
