#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/worker.h"
#include "source/sqlite/survey.h"

namespace pgsink {

// Surveys on a thread and a snapshot of their own, while passes go on.
class BackgroundSurvey {
 public:
  BackgroundSurvey(const std::string& path, std::vector<TableSurvey> surveys);

  bool finished() const { return worker_.finished(); }
  // Once finished.
  std::chrono::steady_clock::duration elapsed() const { return elapsed_; }

  // The table's stored blocks have changed since its survey began.
  void discard(const std::string& table) { discarded_.insert(table); }

  // Waits for the thread. A survey that failed is left out: its table is then surveyed by the
  // pass itself, which reports any lasting fault.
  std::vector<TableSurvey> take_results();

 private:
  void run();

  std::vector<TableSurvey> surveys_;
  size_t completed_ = 0;
  std::set<std::string> discarded_;
  std::chrono::steady_clock::duration elapsed_{};
  std::string path_;
  std::atomic<bool> abandoned_ = false;
  Worker worker_;
};

}  // namespace pgsink
