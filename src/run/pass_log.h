#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "plan/settings.h"
#include "source/pacer.h"

// How passes are put into words.
namespace pgsink {

// The SQLSTATEs of what a follower tells its caller, by which a program knows the kind of report.
inline constexpr std::string_view kPassChangedRows = "SK001";
inline constexpr std::string_view kPassChangedNothing = "SK002";
inline constexpr std::string_view kPassFailed = "SK003";
inline constexpr std::string_view kPassUnfinished = "SK004";  // one part of a first load

std::string_view sqlstate_of(const PassResult& result);
Error failed_pass(const Error& cause);

// In the Go pgsink's words: "12 rows across 3 table(s), 1 quarantined (4.0 ms)".
std::string summary(const PassResult& result);
std::string summary(const TableResult& result);

// Raises one warning for each table that has newly refused or repaired rows.
void warn_of_quarantined(const Settings& settings, const PassResult& result);

// Adds up a follower's passes, so that it reports at most once a minute however busy it is.
class PassTotals {
 public:
  struct Sum {
    PassResult result;
    int64_t passes = 0;
  };

  // A pass that changed nothing is not counted.
  void add(const PassResult& result);

  // What has been added since the last report, if the next one is due.
  std::optional<Sum> take_due(Clock::time_point now);
  // The same whether it is due or not.
  std::optional<Sum> take();

 private:
  std::map<std::string, Tally> tables_;
  std::chrono::microseconds elapsed_{};
  int64_t passes_ = 0;
  Clock::time_point due_at_;
};

}  // namespace pgsink
