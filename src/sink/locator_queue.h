#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "rows/locator.h"

namespace pgsink {

// Holds any number of locators in fixed memory. All but the latest go to a temporary file.
class LocatorQueue {
 public:
  void push(const Locator& locator);
  bool is_empty() const { return latest_.empty() && file_ == nullptr; }

  // Passes some thousands at a time, sorted and without duplicates among them. The receiver must
  // not push to this queue.
  void each_chunk(const std::function<void(std::vector<Locator>)>& receiver) const;

 private:
  struct CloseFile {
    void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
  };

  std::string latest_;
  std::unique_ptr<std::FILE, CloseFile> file_;
};

}  // namespace pgsink
