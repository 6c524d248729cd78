#pragma once

#include <unistd.h>

#include <utility>

namespace pgsink {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  ~Descriptor() { reset(-1); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  void reset(int descriptor) {
    if (const int old = std::exchange(descriptor_, descriptor); old >= 0) close(old);
  }
  int get() const { return descriptor_; }

 private:
  int descriptor_ = -1;
};

}  // namespace pgsink
