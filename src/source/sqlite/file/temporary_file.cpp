#include "source/sqlite/file/temporary_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"

namespace pgsink {

std::unique_ptr<TemporaryFile> TemporaryFile::create(int64_t bytes) {
  std::error_code failed;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(failed);
  const uintmax_t available = std::filesystem::space(folder, failed).available;
  if (failed || available / 2 < static_cast<uintmax_t>(bytes)) return nullptr;
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
  return std::unique_ptr<TemporaryFile>(descriptor >= 0 ? new TemporaryFile(descriptor) : nullptr);
}

TemporaryFile::~TemporaryFile() { close(descriptor_); }

bool TemporaryFile::append(std::span<const char> bytes) const {
  return write(descriptor_, bytes.data(), bytes.size()) == std::ssize(bytes);
}

void TemporaryFile::read(std::span<char> buffer, int64_t offset) const {
  const ssize_t count = pread(descriptor_, buffer.data(), buffer.size(), offset);
  if (count < 0) {
    throw Error(sqlstate::kIoError, "could not read the temporary copy of the source",
                "Check the disk that holds $TMPDIR.");
  }
  std::ranges::fill(buffer.subspan(static_cast<size_t>(count)), 0);
}

}  // namespace pgsink
