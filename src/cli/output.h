#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"

namespace pgsink::cli {

// The message, then the detail and the hint on lines of their own.
std::string explain(const Error& error);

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
