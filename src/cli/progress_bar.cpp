#include "cli/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace pgsink::cli {
namespace {

constexpr int64_t kWidth = 24;
constexpr const char* kEraseLine = "\r\033[K";

std::string bar(const std::string& table, int64_t done, int64_t estimated) {
  const int64_t percent = done * 100 / std::max({done, estimated, int64_t{1}});
  const std::string filled(static_cast<size_t>(percent * kWidth / 100), '#');
  return fmt::format("{:<28.28} [{:.<{}}] {:>3}% {} rows", table, filled, kWidth, percent, done);
}

}  // namespace

ProgressBar::ProgressBar(const Job& job) : job_(job) {
  for (std::FILE* stream : {stderr, stdout}) {
    if (isatty(fileno(stream)) == 1) terminal_ = stream;
  }
}

void ProgressBar::update() {
  if (terminal_ == nullptr) return;
  try {
    if (!watcher_) watcher_.emplace(job_.dsn);
    const Rows loads = watcher_->query(
        "SELECT table_name, coalesce(rows_done, 0), coalesce(rows_estimated, 0)"
        " FROM pgsink_progress WHERE server = $1",
        {job_.server});
    if (loads.empty()) return clear();
    const Row& load = loads.front();
    fmt::print(terminal_, "{}{}", kEraseLine,
               bar(load.at(0), std::stoll(load.at(1)), std::stoll(load.at(2))));
    std::fflush(terminal_);
    is_drawn_ = true;
  } catch (const Error&) {
    // The load matters; its picture does not.
    clear();
    terminal_ = nullptr;
  }
}

void ProgressBar::clear() {
  if (!std::exchange(is_drawn_, false)) return;
  std::fputs(kEraseLine, terminal_);
  std::fflush(terminal_);
}

}  // namespace pgsink::cli
