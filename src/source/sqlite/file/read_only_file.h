#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>

#include "source/sqlite/file/file_stamp.h"

namespace pgsink {

// Bytes of a file on which SQLite takes a lock.
struct LockRange {
  int64_t start;
  int64_t length;
};

// One of a source's files. It is read and never mapped, since a mapped file that shrinks kills the
// process. Any thread may read it, but only the main thread opens and closes it.
class ReadOnlyFile {
 public:
  // A file that does not exist is no error. It reads as empty, and nobody has a lock on it.
  explicit ReadOnlyFile(std::string path);
  ~ReadOnlyFile();
  ReadOnlyFile(const ReadOnlyFile&) = delete;
  ReadOnlyFile& operator=(const ReadOnlyFile&) = delete;

  bool exists() const { return descriptor_ >= 0; }
  // Opens a file that did not exist at first, if it does now. One thread at a time may call this.
  void open_if_new();
  FileStamp stamp() const { return FileStamp::of(descriptor_); }
  // Whether its path still leads to it.
  bool is_in_place() const;
  // Asks the kernel, so that no link can be swapped in and out meanwhile. True of a missing file.
  bool was_opened_at(const std::string& real_path) const;

  // Returns false if the file ends too soon, and fills the rest with zeros.
  bool read(std::span<char> buffer, int64_t offset) const;
  // Starts to bring these bytes into the kernel's cache.
  void prefetch(int64_t offset, int64_t bytes) const;

  // These only test for another process's lock. They take none, so they block nobody.
  bool has_lock(LockRange range) const;
  bool has_exclusive_lock(LockRange range) const;

  // Takes a shared lock, without waiting. It ends at the latest with this object.
  bool lock(LockRange range) const;
  void unlock(LockRange range) const;

 private:
  std::string path_;
  std::atomic<int> descriptor_ = -1;
};

// Closing any descriptor of a file drops every lock that SQLite holds on it in this process. Once
// another library here is known to use SQLite, descriptors are kept for reuse instead.
void keep_descriptors_open();

}  // namespace pgsink
