#pragma once

#include <cstdint>
#include <string>

namespace pgsink {

// What the file system says of a file. All zeros stand for a file that does not exist.
struct FileStamp {
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t modified_ns = 0;
  int64_t changed_ns = 0;  // also moves with the file's name and mode, and cannot be set back
  // File times are coarse. This is false while another write could still get the same time.
  bool settled = true;

  static FileStamp of(const std::string& path);
  static FileStamp of(int descriptor);

  bool operator==(const FileStamp&) const = default;
  bool exists() const { return inode != 0; }
  // Whether this proves that the file was not written up to the `later` stamp of it.
  bool proves_unwritten(const FileStamp& later) const {
    return settled && inode == later.inode && size == later.size &&
           modified_ns == later.modified_ns;
  }
  // The same, and not even a program that sets file times back has touched it.
  bool proves_untouched(const FileStamp& later) const {
    return proves_unwritten(later) && changed_ns == later.changed_ns;
  }
};

}  // namespace pgsink
