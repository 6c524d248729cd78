#include "cli/output.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <utility>

#include "values/ascii.h"

namespace pgsink::cli {

std::string explain(const Error& error) {
  std::string text = error.message;
  if (!error.detail.empty()) text += "\ndetail: " + error.detail;
  if (!error.hint.empty()) text += "\nhint: " + error.hint;
  return text;
}

void print_notice(const Error& notice, bool is_warning) {
  fmt::print("{}{}\n", is_warning ? "warning: " : "", explain(notice));
}

void print_statement(std::string_view sql) {
  fmt::print("{}{}\n", sql, sql.ends_with(';') ? "" : ";");
}

void print_comment(std::string text) { fmt::print("-- {}\n", on_one_line(std::move(text))); }

std::string on_one_line(std::string text) {
  std::ranges::replace_if(text, ascii::is_space, ' ');
  return text;
}

void print_labelled(std::string_view label, std::string_view text) {
  fmt::print("{:<12}{}\n", label, text);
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
