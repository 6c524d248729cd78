#pragma once

#include <cstdio>
#include <optional>

#include "cli/connection.h"
#include "cli/job.h"

namespace pgsink::cli {

// Draws the server's running load on one line, if there is a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(const Job& job);
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void update();
  void clear();

 private:
  const Job& job_;
  std::FILE* terminal_ = nullptr;
  std::optional<Connection> watcher_;  // the working session is busy
  bool is_drawn_ = false;
};

}  // namespace pgsink::cli
