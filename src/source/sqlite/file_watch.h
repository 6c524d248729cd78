#pragma once

#include <array>
#include <string>

#include "base/descriptor.h"
#include "source/sqlite/file/file_stamp.h"

namespace pgsink {

// Notices writes to a SQLite database or its WAL, without opening either.
class FileWatch {
 public:
  explicit FileWatch(std::string path);

  // Whether anything was written since the last call.
  bool has_changed();

  // Readable after a write. Negative where the system cannot tell, and has_changed() must be
  // polled.
  int descriptor() const { return watching_ ? events_.get() : -1; }

  int64_t wal_bytes() const { return stamps_[1].size; }

 private:
  void watch(const std::string& file);
  bool drain_events(const std::string& file);

  std::string path_;
  Descriptor events_;
  bool watching_ = false;
  std::string watched_file_;
  std::array<FileStamp, 2> stamps_;
};

}  // namespace pgsink
