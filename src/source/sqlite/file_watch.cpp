#include "source/sqlite/file_watch.h"

#include <filesystem>

#include "base/error.h"
#include "source/sqlite/file/paths.h"

namespace pgsink {

FileWatch::News FileWatch::look(const FilePosition& read) {
  const std::string file = real_path(path_);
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

bool FileWatch::drain_events(const std::string& file) {
  const std::filesystem::path path(file);
  if (!watching_ || file != watched_file_) {
    watched_file_ = file;
    watching_ = events_.watch({{path.parent_path(), DirectoryEvents::Interest::Writes}}).empty();
  }
  const std::string name = path.filename();
  bool notified = false;
  const bool is_complete = events_.drain([&](const std::string&, std::string_view written) {
    notified |= written == name || written == name + "-wal";
  });
  watching_ &= is_complete;
  return notified || !is_complete;
}

}  // namespace pgsink
