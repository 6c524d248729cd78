#include "plan/configure.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/hash.h"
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
  if (const Named& files = file.source_files; !files.name.empty()) {
    file.config.attempt(files.place, [&] { wanted["databases"] = require_absolute(files.name); });
  }
  if (const Named& wake = file.wake; !wake.name.empty()) {
    file.config.attempt(wake.place, [&] { wanted["wake"] = require_absolute(wake.name); });
  }
  file.config.require_valid();

  std::erase_if(file.document.children, [](const YamlNode& section) {
    return !section.has_key("defaults") && !section.has_key("tables");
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
    // A file that does not say what kind its source is leaves that as it was.
    if (name != "kind" && !wanted.contains(name)) clauses.push_back("DROP " + quote_name(name));
  }
  return clauses;
}

// The server's VERSION tells whether its option "config" is still as a pgsink.yaml left it.
std::string version_for(const OptionMap& options) {
  const auto config = options.find("config");
  if (config == options.end()) return "";
  return fmt::format("pgsink.yaml {:016x}", hash_bytes(config->second));
}

// The paths of the rules in `present` that `wanted` lacks or changes.
std::vector<std::string> undone_rules(const YamlNode& present, const YamlNode& wanted,
                                      const std::string& path) {
  static const YamlNode kAbsent;
  std::vector<std::string> undone;
  if (present.form == YamlNode::Form::Scalar && present.text != wanted.text) undone.push_back(path);
  for (const YamlNode& rule : present.children) {
    if (present.form == YamlNode::Form::Map) {
      const auto same = std::ranges::find_if(
          wanted.children, [&](const YamlNode& other) { return other.has_key(trim(rule.key)); });
      std::ranges::move(undone_rules(rule, same == wanted.children.end() ? kAbsent : *same,
                                     path.empty() ? rule.key : path + "." + rule.key),
                        std::back_inserter(undone));
    } else if (std::ranges::none_of(wanted.children, [&](const YamlNode& item) {
                 return undone_rules(rule, item, path).empty();
               })) {
      undone.push_back(rule.text.empty() ? path : fmt::format("{} ({})", path, rule.text));
    }
  }
  // More exclusions or filters only narrow. A longer list of any other kind lets more through.
  const bool may_grow = present.form != YamlNode::Form::List ||
                        present.has_key("exclude_columns") || present.has_key("filters");
  if (undone.empty() && !may_grow && wanted.children.size() > present.children.size()) {
    undone.push_back(path);
  }
  return undone;
}

// Such a rule may be all that keeps a column or a row out of the target.
void require_nothing_undone(const std::string& server, const OptionMap& present,
                            const OptionMap& wanted) {
  const auto config_of = [](const OptionMap& options) {
    return options.contains("config") ? read_yaml(options.at("config")) : YamlNode();
  };
  const std::vector<std::string> undone = undone_rules(config_of(present), config_of(wanted), "");
  if (undone.empty()) return;
  throw Error(
      sqlstate::kNotInPrerequisiteState,
      fmt::format("pgsink.yaml would undo rules in the option \"config\" of server \"{}\": {}",
                  server, fmt::join(undone, ", ")),
      fmt::format("Add them to the file. To give them up, first run ALTER SERVER {} VERSION {}.",
                  quote_name(server), quote_literal(version_for(present))),
      "The option was last set in SQL, or by release 1.0.");
}

}  // namespace

Options options_for_file(std::string_view yaml) {
  const OptionMap wanted = wanted_options(yaml, true);
  return {wanted.begin(), wanted.end()};
}

std::string configure_statement(const std::string& server, std::string_view yaml,
                                const std::optional<Options>& present, bool may_read_files,
                                const std::string& present_version) {
  const OptionMap wanted = wanted_options(yaml, may_read_files);
  const std::string version = version_for(wanted);
  const std::string version_clause =
      version.empty() || version == present_version ? "" : " VERSION " + quote_literal(version);
  if (!present) {
    return fmt::format("CREATE SERVER {}{} FOREIGN DATA WRAPPER pgsink OPTIONS ({})",
                       quote_name(server), version_clause, fmt::join(changes({}, wanted), ", "));
  }
  if (read_settings(server, *present).kind == Kind::Postgres) {
    throw Error(
        sqlstate::kWrongObjectType,
        fmt::format("server \"{}\" is of kind postgres, which pgsink.yaml cannot describe", server),
        "Use ALTER SERVER, or give the new server another name.");
  }
  const OptionMap options(present->begin(), present->end());
  if (present_version != version_for(options)) require_nothing_undone(server, options, wanted);
  const std::vector<std::string> clauses = changes(options, wanted);
  if (clauses.empty() && version_clause.empty()) return {};
  return fmt::format("ALTER SERVER {}{}{}", quote_name(server), version_clause,
                     clauses.empty() ? "" : fmt::format(" OPTIONS ({})", fmt::join(clauses, ", ")));
}

}  // namespace pgsink
