#pragma once

#include <optional>
#include <string>

#include "source/sqlite/file/directory_events.h"
#include "source/sqlite/file/file_position.h"

namespace pgsink {

// Notices commits to a SQLite database, without reading any of its pages.
class FileWatch {
 public:
  explicit FileWatch(std::string path) : path_(std::move(path)) {}

  struct News {
    // A write is reported before its commit becomes visible, which may take an fsync.
    bool was_written = false;
    bool may_have_commit = false;
  };
  // `read` is the commit that the last pass has read.
  News look(const FilePosition& read);
  // A pass is about to read all that the last look has seen.
  void pass_begins() { known_ = seen_; }

  // Readable after a write. Negative where the system cannot tell, and look() must be polled.
  int descriptor() const { return events_.descriptor(); }

 private:
  struct Signs {
    std::optional<WalPosition> last_commit;  // if an owner keeps the WAL's index up to date
    FileStamp wal;                           // if not
  };

  bool drain_events(const std::string& file);

  std::string path_;
  DirectoryEvents events_;
  bool watching_ = false;
  std::string watched_file_;
  Signs seen_;
  Signs known_;
};

}  // namespace pgsink
