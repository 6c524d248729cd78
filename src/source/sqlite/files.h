#pragma once

#include <cstdint>
#include <string>

// What can be learnt of a source's files without opening them: closing any descriptor would drop
// the locks that SQLite holds in this process.
namespace pgsink {

struct FileStamp {
  bool exists = false;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t modified_ns = 0;

  static FileStamp of(const std::string& path);
  bool operator==(const FileStamp&) const = default;
};

// The path with symbolic links resolved, which is where SQLite looks for -wal and -shm.
std::string real_path(const std::string& path);

// Throws unless this process can read the database and the side files that exist. The hint is
// the command that grants what is missing.
void require_readable(const std::string& path);

}  // namespace pgsink
