#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "source/sqlite/file/file_stamp.h"
#include "source/sqlite/file/wal.h"

namespace pgsink {

// One committed state of a SQLite file, from which a later pass can tell what has changed.
struct FilePosition {
  FileStamp database;
  uint32_t change_counter = 0;  // in the database file's header
  WalPosition wal;
  int64_t commit_count = -1;    // by the WAL's index; -1 if no owner kept one
  bool is_checkpointed = true;  // the database file alone held this state

  // One line of text, in which it is stored.
  std::string text() const;
  static std::optional<FilePosition> parse(std::string_view text);
};

}  // namespace pgsink
