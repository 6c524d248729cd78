#include "source/sqlite/file/read_only_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <system_error>
#include <vector>

#include "base/error.h"
#include "base/host_process.h"

namespace pgsink {
namespace {

std::atomic<bool> keeps_descriptors = false;
std::vector<int> kept_descriptors;

void close_descriptor(int descriptor) {
  close(descriptor);
  pgsink_process.release_descriptor();
}

// Returns -1 if none is kept for that file. Those of deleted files are closed on the way.
int take_kept_descriptor(const std::string& path) {
  struct stat wanted {};
  if (!kept_descriptors.empty()) stat(path.c_str(), &wanted);
  int taken = -1;
  std::erase_if(kept_descriptors, [&](int descriptor) {
    struct stat kept {};
    if (fstat(descriptor, &kept) != 0 || kept.st_nlink == 0) {
      close_descriptor(descriptor);
      return true;
    }
    if (taken >= 0 || kept.st_ino != wanted.st_ino || kept.st_dev != wanted.st_dev) return false;
    taken = descriptor;
    return true;
  });
  return taken;
}

Error io_error(const std::string& path, int code) {
  return {sqlstate::kIoError,
          fmt::format("could not read \"{}\": {}", path, std::generic_category().message(code)),
          "Check the file and the disk that holds it."};
}

// Locks of an open file description meet SQLite's, but are not shared by the whole process.
bool lock_call(int descriptor, int command, struct flock& lock, LockRange range) {
  lock.l_whence = SEEK_SET;
  lock.l_start = range.start;
  lock.l_len = range.length;
  return descriptor >= 0 && fcntl(descriptor, command, &lock) == 0;
}

bool would_conflict(int descriptor, short type, LockRange range) {
  struct flock lock = {.l_type = type};
  return lock_call(descriptor, F_OFD_GETLK, lock, range) && lock.l_type != F_UNLCK;
}

}  // namespace

void keep_descriptors_open() { keeps_descriptors = true; }

ReadOnlyFile::ReadOnlyFile(std::string path)
    : path_(std::move(path)), descriptor_(take_kept_descriptor(path_)) {
  if (exists()) return;
  if (!pgsink_process.acquire_descriptor()) {
    throw Error(sqlstate::kInsufficientResources,
                fmt::format("could not open \"{}\": this session has too many files open", path_),
                "Read fewer files at once, or raise max_files_per_process and ulimit -n.");
  }
  open_if_new();
  if (const int code = errno; !exists() && code != ENOENT) {
    pgsink_process.release_descriptor();
    throw io_error(path_, code);
  }
}

// Without O_NONBLOCK, a named pipe in the file's place would block us for ever. SQLite
// does not follow a link in place of a side file either.
void ReadOnlyFile::open_if_new() {
  if (!exists()) descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
}

ReadOnlyFile::~ReadOnlyFile() {
  if (!exists()) {
    pgsink_process.release_descriptor();
  } else if (keeps_descriptors) {
    unlock({0, 0});  // a length of zero covers the whole file
    kept_descriptors.push_back(descriptor_);
  } else {
    close_descriptor(descriptor_);
  }
}

bool ReadOnlyFile::is_in_place() const { return FileStamp::of(path_).inode == stamp().inode; }

bool ReadOnlyFile::was_opened_at(const std::string& real_path) const {
  std::error_code failed;
  const std::string opened =
      std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", descriptor_.load()), failed);
  return !exists() || opened == real_path || opened == real_path + " (deleted)";
}

bool ReadOnlyFile::read(std::span<char> buffer, int64_t offset) const {
  while (exists() && !buffer.empty()) {
    const ssize_t count = pread(descriptor_, buffer.data(), buffer.size(), offset);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw io_error(path_, errno);
    buffer = buffer.subspan(static_cast<size_t>(std::max<ssize_t>(count, 0)));
    offset += std::max<ssize_t>(count, 0);
  }
  std::ranges::fill(buffer, 0);
  return buffer.empty();
}

void ReadOnlyFile::prefetch(int64_t offset, int64_t bytes) const {
  posix_fadvise(descriptor_, offset, bytes, POSIX_FADV_WILLNEED);
}

bool ReadOnlyFile::has_lock(LockRange range) const {
  return would_conflict(descriptor_, F_WRLCK, range);
}

bool ReadOnlyFile::has_exclusive_lock(LockRange range) const {
  return would_conflict(descriptor_, F_RDLCK, range);
}

bool ReadOnlyFile::lock(LockRange range) const {
  struct flock shared = {.l_type = F_RDLCK};
  return lock_call(descriptor_, F_OFD_SETLK, shared, range);
}

void ReadOnlyFile::unlock(LockRange range) const {
  struct flock none = {.l_type = F_UNLCK};
  lock_call(descriptor_, F_OFD_SETLK, none, range);
}

}  // namespace pgsink
