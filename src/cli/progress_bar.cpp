#include "cli/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace pgsink::cli {
namespace {

constexpr int64_t kWidth = 24;
constexpr std::chrono::milliseconds kPause(100);
constexpr const char* kEraseLine = "\r\033[K";

std::string bar(const std::string& table, int64_t done, int64_t estimated) {
  const int64_t percent = done * 100 / std::max({done, estimated, int64_t{1}});
  const std::string filled(static_cast<size_t>(percent * kWidth / 100), '#');
  return fmt::format("{:<28.28} [{:.<{}}] {:>3}% {} rows", table, filled, kWidth, percent, done);
}

}  // namespace

ProgressBar::ProgressBar() {
  for (std::FILE* stream : {stderr, stdout}) {
    if (isatty(fileno(stream)) == 1) terminal_ = stream;
  }
}

void ProgressBar::show(const std::string& table, int64_t done, int64_t estimated) {
  const auto now = std::chrono::steady_clock::now();
  if (terminal_ == nullptr || (is_drawn_ && table == table_ && now < drawn_at_ + kPause)) return;
  fmt::print(terminal_, "{}{}", kEraseLine, bar(table, done, estimated));
  std::fflush(terminal_);
  is_drawn_ = true;
  table_ = table;
  drawn_at_ = now;
}

void ProgressBar::clear() {
  if (!std::exchange(is_drawn_, false)) return;
  std::fputs(kEraseLine, terminal_);
  std::fflush(terminal_);
}

}  // namespace pgsink::cli
