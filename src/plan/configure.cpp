#include "plan/configure.h"

#include <fmt/format.h>

#include <map>

#include "base/error.h"
#include "base/quote.h"
#include "plan/file.h"
#include "plan/spelling.h"

namespace pgsink {
namespace {

using OptionMap = std::map<std::string, std::string>;

std::string require_absolute(std::string path) {
  if (path.starts_with('/')) return path;
  throw Error(sqlstate::kInvalidParameter, "is not an absolute path",
              "The server has no working directory of yours. Give the path from /, or use the "
              "pgsink command.");
}

OptionMap wanted_options(std::string_view yaml, bool may_read_files) {
  ConfigFile file = read_config_file(yaml);
  OptionMap wanted(file.tuning.begin(), file.tuning.end());
  wanted["instance"] = file.instance;
  wanted["migrate"] = "false";
  if (const Named& dsn = file.source_dsn; !trim(dsn.name).empty()) {
    if (ascii::lowered(dsn.name).find("env:") != std::string::npos) {
      require_file_rights(may_read_files, "${env:...}");
    }
    file.config.attempt(dsn.place,
                        [&] { wanted["database"] = require_absolute(source_path(dsn.name)); });
  }
  if (const Named& wake = file.wake; !wake.name.empty()) {
    file.config.attempt(wake.place, [&] { wanted["wake"] = require_absolute(wake.name); });
  }
  file.config.require_valid();

  std::erase_if(file.document.children, [](const YamlNode& section) {
    return !same_name(trim(section.key), "defaults") && !same_name(trim(section.key), "tables");
  });
  if (!file.document.children.empty()) wanted["config"] = write_yaml(file.document);
  return wanted;
}

std::vector<std::string> changes(const OptionMap& present, const OptionMap& wanted) {
  std::vector<std::string> clauses;
  for (const auto& [name, value] : wanted) {
    const auto old = present.find(name);
    if (old != present.end() && old->second == value) continue;
    clauses.push_back(fmt::format("{}{} {}", old == present.end() ? "" : "SET ", quote_name(name),
                                  quote_literal(value)));
  }
  for (const auto& [name, value] : present) {
    // pgsink.yaml cannot say what kind a source is.
    if (name != "kind" && !wanted.contains(name)) clauses.push_back("DROP " + quote_name(name));
  }
  return clauses;
}

}  // namespace

std::string configure_statement(const std::string& server, std::string_view yaml,
                                const std::optional<Options>& present, bool may_read_files) {
  const OptionMap wanted = wanted_options(yaml, may_read_files);
  if (!present) {
    return fmt::format("CREATE SERVER {} FOREIGN DATA WRAPPER pgsink OPTIONS ({})",
                       quote_name(server), fmt::join(changes({}, wanted), ", "));
  }
  if (read_settings(server, *present).kind == Kind::Postgres) {
    throw Error(
        sqlstate::kWrongObjectType,
        fmt::format("server \"{}\" is of kind postgres, which pgsink.yaml cannot describe", server),
        "Use ALTER SERVER, or give the new server another name.");
  }
  const auto clauses = changes({present->begin(), present->end()}, wanted);
  if (clauses.empty()) return {};
  return fmt::format("ALTER SERVER {} OPTIONS ({})", quote_name(server), fmt::join(clauses, ", "));
}

}  // namespace pgsink
