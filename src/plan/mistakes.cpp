#include "plan/mistakes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"

namespace pgsink {
namespace {

constexpr size_t kMostListed = 100;

std::string headline(const Finding& finding) {
  return finding.table.empty() ? finding.message : finding.table + ": " + finding.message;
}

}  // namespace

std::string Place::say(std::string_view problem) const {
  return fmt::format("line {}{}{}: {}", line, key.empty() ? "" : ", ", key, problem);
}

void throw_errors(const Findings& findings, std::string_view sqlstate, std::string_view subject) {
  std::vector<const Finding*> errors;
  for (const Finding& finding : findings) {
    if (finding.severity == Severity::Error) errors.push_back(&finding);
  }
  if (errors.empty()) return;
  if (errors.size() == 1) {
    throw Error(sqlstate, fmt::format("{} has an error: {}", subject, headline(*errors.front())),
                errors.front()->hint);
  }
  std::string message = fmt::format("{} has {} errors:", subject, errors.size());
  if (errors.size() > kMostListed) message += fmt::format(" the first {} are", kMostListed);
  errors.resize(std::min(errors.size(), kMostListed));
  for (const Finding* error : errors) {
    message += fmt::format("\n  {}. {}", headline(*error), error->hint);
  }
  throw Error(sqlstate, message, "Correct each of them, then try again.");
}

Error as_warning(const Finding& finding) {
  return {sqlstate::kWarning, fmt::format("table \"{}\": {}", finding.table, finding.message),
          finding.hint};
}

}  // namespace pgsink
