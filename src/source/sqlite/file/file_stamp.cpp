#include "source/sqlite/file/file_stamp.h"

#include <sys/stat.h>

#include <ctime>

namespace pgsink {
namespace {

constexpr int64_t kSecond = 1'000'000'000;

int64_t nanoseconds(const timespec& time) { return time.tv_sec * kSecond + time.tv_nsec; }

// The clock from which the kernel takes file times.
int64_t file_clock() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return nanoseconds(now);
}

// A round time suggests a file system that rounds: FAT to two seconds, exFAT to 10 ms.
int64_t resolution_of(int64_t time) {
  if (time % kSecond == 0) return 2 * kSecond;
  return time % (kSecond / 100) == 0 ? kSecond / 100 : 1000;
}

template <typename Stat>
FileStamp stamp(Stat stat_into) {
  struct stat status {};
  const int64_t before = file_clock();
  if (stat_into(&status) != 0) return {};
  const int64_t changed = nanoseconds(status.st_ctim);
  return {status.st_ino, status.st_size, nanoseconds(status.st_mtim), changed,
          changed + resolution_of(changed) <= before || changed > file_clock()};
}

}  // namespace

FileStamp FileStamp::of(const std::string& path) {
  return stamp([&](struct stat* status) { return stat(path.c_str(), status); });
}

FileStamp FileStamp::of(int descriptor) {
  return stamp([&](struct stat* status) { return fstat(descriptor, status); });
}

}  // namespace pgsink
