#pragma once

#include <string>
#include <vector>

namespace pgsink {

enum class Severity { Error, Warning, Info };

// One row of pgsink_doctor.
struct Finding {
  Severity severity;
  std::string table;  // empty when it concerns the whole server
  std::string message;
  std::string hint;
};

using Findings = std::vector<Finding>;

}  // namespace pgsink
