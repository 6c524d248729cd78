#pragma once

#include <cstdint>
#include <memory>
#include <span>

namespace pgsink {

// A file without a name in $TMPDIR, which no other user can open and which goes with this object.
class TemporaryFile {
 public:
  // Null if it cannot be made, or would take more than half of the free space.
  static std::unique_ptr<TemporaryFile> create(int64_t bytes);
  ~TemporaryFile();
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  bool append(std::span<const char> bytes) const;
  // What lies beyond its end reads as zeros.
  void read(std::span<char> buffer, int64_t offset) const;

 private:
  explicit TemporaryFile(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
};

}  // namespace pgsink
