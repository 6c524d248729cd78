#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <string>

namespace pgsink::cli {

// Draws a running load on one line, if there is a terminal.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  bool is_wanted() const { return terminal_ != nullptr; }
  void show(const std::string& table, int64_t done, int64_t estimated);
  void clear();

 private:
  std::FILE* terminal_ = nullptr;
  std::string table_;
  std::chrono::steady_clock::time_point drawn_at_;
  bool is_drawn_ = false;
};

}  // namespace pgsink::cli
