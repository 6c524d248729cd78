#pragma once

#include <map>
#include <string>
#include <tuple>

#include "base/finding.h"
#include "plan/settings.h"

namespace pgsink {

// The matches and directories that a server's pattern has to pass over.
Findings examine_pattern(const Settings& settings);

// Doctor's findings about many files, with one line for all that differ only in names and numbers.
class FindingSummary {
 public:
  void add(const Settings& file, const Findings& found);
  Findings findings() const;

 private:
  struct Group {
    Finding first;
    std::string instance;  // of the first
    size_t files = 0;
    bool are_alike = true;
  };

  std::map<std::tuple<Severity, std::string, std::string>, Group> groups_;
  size_t files_ = 0;
};

}  // namespace pgsink
