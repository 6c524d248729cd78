#include "plan/names.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <array>

#include "base/limits.h"
#include "plan/spelling.h"
#include "values/text.h"

namespace pgsink {
namespace {

constexpr std::array<std::string_view, 7> kTakenColumns = {"tableoid", "xmin", "cmin",      "xmax",
                                                           "cmax",     "ctid", kRowidColumn};
// These two follow the prefix.
constexpr std::array<std::string_view, 2> kOwnColumns = {"_instance", "_deleted_at"};
constexpr std::array<std::string_view, 8> kOwnTables = {
    "_sync_state",   "_quarantine",   "_sync_source", "_sync_digests",
    "_sync_history", "_sync_choices", "_sync_files",  "_fleet"};

std::string_view stem(std::string_view name) {
  return name.substr(0, name.find_last_not_of('_') + 1);
}

bool is_among(std::string_view name, Choices names) {
  return std::ranges::find(names, name) != names.end();
}

bool is_own(std::string_view name, const Settings& settings, Choices endings) {
  const std::string prefix = settings.prefix();
  return name.starts_with(prefix) && is_among(name.substr(prefix.size()), endings);
}

std::string fit_unless_taken(std::string_view name, bool is_taken) {
  return is_taken ? fit_name(std::string(name) + '_') : fit_name(name);
}

}  // namespace

std::string fit_name(std::string_view name) {
  if (!name_problem(name)) return std::string(name);
  const std::string suffix = fmt::format("_{:08x}", XXH32(name.data(), name.size(), 0));
  std::string start = repair_text(name).substr(0, limits::kNameBytes - suffix.size());
  while (!is_clean_text(start)) start.pop_back();
  return start + suffix;
}

std::string target_column_name(std::string_view source_name, const Settings& settings) {
  const std::string_view base = stem(source_name);
  return fit_unless_taken(source_name,
                          is_among(base, kTakenColumns) || is_own(base, settings, kOwnColumns));
}

std::string target_table_name(std::string_view source_name, const Settings& settings) {
  return fit_unless_taken(source_name, is_own(stem(source_name), settings, kOwnTables));
}

std::optional<std::string_view> name_problem(std::string_view name) {
  if (name.empty()) return "is empty";
  if (name.size() > limits::kNameBytes) return "is longer than 63 bytes";
  if (!is_clean_text(name)) return "is not valid UTF-8";
  return std::nullopt;
}

std::optional<std::string_view> schema_problem(std::string_view name) {
  if (name.starts_with("pg_") || name == "information_schema") return "is reserved by PostgreSQL";
  return name_problem(name);
}

void check_schema_name(const Settings& settings, Findings& findings) {
  const auto problem = schema_problem(settings.schema);
  if (!problem) return;
  findings.push_back({Severity::Error, "",
                      fmt::format("the target schema's name \"{}\" {}", settings.schema, *problem),
                      "Name another in the server's option schema."});
}

}  // namespace pgsink
