#include "run/cutover/steps.h"

#include <fmt/core.h>

#include <algorithm>

namespace pgsink::cutover {
namespace {

bool is_about_rows_or_types(const Error& error) {
  constexpr std::string_view kClasses[] = {"0A", "22", "23", "42", "54", "55000"};
  return error.sqlstate != sqlstate::kInsufficientPrivilege &&
         std::ranges::any_of(
             kClasses, [&](std::string_view code) { return error.sqlstate.starts_with(code); });
}

}  // namespace

std::string TableSteps::alter(const std::string& clause) const {
  return fmt::format("ALTER TABLE {} {}", relation_.name, clause);
}

void TableSteps::apply(const std::string& statement) {
  relation_.query(statement).once().run();
  steps_.push_back({table_, false, statement});
}

std::optional<Error> TableSteps::attempt(const std::string& statement) {
  try {
    store().subtransaction([&] { apply(statement); });
    return std::nullopt;
  } catch (const StoreError& error) {
    if (!is_about_rows_or_types(error)) throw;
    return error;
  }
}

bool TableSteps::apply_or_leave(const std::string& statement) {
  const std::optional<Error> error = attempt(statement);
  if (error) leave(statement, reason_of(*error));
  return !error;
}

void TableSteps::leave(std::string detail) { steps_.push_back({table_, true, std::move(detail)}); }

void TableSteps::leave(const std::string& statement, const std::string& reason) {
  leave(fmt::format("could not run {}: {}", statement, reason));
}

std::string reason_of(const Error& error) {
  return error.detail.empty() ? error.message : fmt::format("{}. {}", error.message, error.detail);
}

}  // namespace pgsink::cutover
