#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"

namespace pgsink::cli {

// The message, then the detail and the hint on lines of their own.
std::string explain(const Error& error);

void print_notice(const Error& notice, bool is_warning);

// Each prints part of an SQL script. A comment stays on one line, so that a name with a line break
// cannot turn the rest into SQL.
void print_statement(std::string_view sql);
void print_comment(std::string text);
std::string on_one_line(std::string text);

// A label in a column of its own, and then the text.
void print_labelled(std::string_view label, std::string_view text);

// "1 row", "2 rows"
std::string counted(int64_t count, std::string_view noun);

// Prints the line after the local time of day.
void log_line(std::string_view line);

class Stopwatch {
 public:
  // "40ms", "2.31s"
  std::string elapsed() const;

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace pgsink::cli
