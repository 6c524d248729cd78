#include "cli/output.h"

#include <fmt/chrono.h>

namespace pgsink::cli {

std::string explain(const Error& error) {
  std::string text = error.message;
  if (!error.detail.empty()) text += "\ndetail: " + error.detail;
  if (!error.hint.empty()) text += "\nhint: " + error.hint;
  return text;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void log_line(std::string_view line) {
  fmt::print("{:%H:%M:%S}  {}\n", fmt::localtime(std::time(nullptr)), line);
}

std::string Stopwatch::elapsed() const {
  const std::chrono::duration<double> passed = std::chrono::steady_clock::now() - start_;
  const double seconds = passed.count();
  return seconds < 1 ? fmt::format("{:.0f}ms", seconds * 1000) : fmt::format("{:.2f}s", seconds);
}

}  // namespace pgsink::cli
