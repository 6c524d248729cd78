#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/finding.h"

namespace pgsink {

// Where the config says something.
struct Place {
  int line = 0;
  std::string key;  // "tables.step_runs.filters[0].op"

  // "line 7, tables.step_runs.filters[0].op: <problem>"
  std::string say(std::string_view problem) const;
};

// Throws one Error that lists every finding of severity Error, if there is one. `subject`
// completes "… has 2 errors".
void throw_errors(const Findings& findings, std::string_view sqlstate, std::string_view subject);

// A finding about a table, for Store::warn().
Error as_warning(const Finding& finding);

}  // namespace pgsink
