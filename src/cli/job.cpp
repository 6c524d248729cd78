#include "cli/job.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "base/limits.h"
#include "plan/configure.h"
#include "plan/file.h"
#include "plan/names.h"
#include "plan/spelling.h"
#include "store/remote/dsn.h"

namespace pgsink::cli {
namespace {

// Reads one byte past the limit, so that the parser refuses an endless file.
std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(limits::kConfigBytes + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad()) {
    throw Error(sqlstate::kUndefinedFile,
                fmt::format("cannot read the config {}: {}", path, std::strerror(errno)),
                "Name the file with -c.");
  }
  text.resize(static_cast<size_t>(file.gcount()));
  return text;
}

void set_source(ConfigFile& file, std::string_view key, const std::string& text) {
  YamlNode& node = *file.document.find("source")->find(key);
  node.text = text;
  node.bare = false;
}

void expand_extra_fields(YamlNode& section, const std::string& path, Config& config) {
  YamlNode* fields = section.find("extra_fields");
  if (fields == nullptr) return;
  for (YamlNode& field : fields->children) {
    YamlNode* long_form = field.find("value");
    YamlNode& value = long_form == nullptr ? field : *long_form;
    config.attempt({field.line, fmt::format("{}.extra_fields.{}", path, field.key)}, [&] {
      const std::string written = std::exchange(value.text, expand_extra(value.text));
      if (value.text != written) value.bare = false;
    });
  }
}

void expand_extra_fields(ConfigFile& file) {
  if (YamlNode* defaults = file.document.find("defaults")) {
    expand_extra_fields(*defaults, "defaults", file.config);
  }
  if (YamlNode* tables = file.document.find("tables")) {
    for (YamlNode& table : tables->children) {
      expand_extra_fields(table, "tables." + table.key, file.config);
    }
  }
}

std::string connection_string(const std::string& written) {
  std::string dsn(trim(expand_dsn(written)));
  if (dsn.empty()) {
    throw Error(sqlstate::kInvalidParameter, "is required", "Write postgres:///database, say.");
  }
  remote::check_dsn(dsn);
  return dsn;
}

// Wildcards in the name of the working directory are escaped, so that they match only themselves.
std::string absolute_pattern(const std::string& pattern) {
  if (pattern.starts_with('/')) return pattern;
  std::string directory;
  for (const char c : std::filesystem::current_path().string()) {
    if (std::strchr("*?[\\", c) != nullptr) directory += '\\';
    directory += c;
  }
  return (std::filesystem::path(directory) / pattern).lexically_normal();
}

std::optional<std::vector<std::string>> table_list(const std::vector<std::string>& given) {
  std::vector<std::string_view> names;
  std::ranges::transform(given, std::back_inserter(names), trim);
  std::erase(names, "");
  if (names.empty()) return std::nullopt;
  return std::vector<std::string>(names.begin(), names.end());
}

}  // namespace

std::string absolute_path(const std::string& path) {
  if (path.starts_with('/')) return path;
  const std::filesystem::path whole = std::filesystem::absolute(path);
  // A path with ".." is not normalized, since the directory before it may be a symbolic link.
  return path.find("..") == std::string::npos ? whole.lexically_normal() : whole;
}

Job load_job(const Arguments& arguments) {
  ConfigFile file = read_config_file(read_file(arguments.config));
  Job job{.server = fit_name(file.instance),
          .instance = file.instance,
          .tables = table_list(arguments.tables),
          .is_direct = arguments.direct};
  if (!trim(file.source_dsn.name).empty()) {
    file.config.attempt(file.source_dsn.place, [&] {
      job.database = absolute_path(arguments.database.empty() ? source_path(file.source_dsn.name)
                                                              : arguments.database);
      set_source(file, "dsn", escape_placeholders(job.database));
    });
  }
  if (!file.source_files.name.empty()) {
    job.database = absolute_pattern(file.source_files.name);
    set_source(file, "files", job.database);
  }
  if (!file.wake.name.empty()) {
    set_source(file, "wake", "unix://" + absolute_path(file.wake.name));
  }
  file.config.attempt(file.target_dsn.place,
                      [&] { job.dsn = connection_string(file.target_dsn.name); });
  if (file.config.reads_environment) expand_extra_fields(file);
  throw_errors(file.config.findings, sqlstate::kInvalidParameter, arguments.config);
  job.yaml = write_yaml(file.document);
  job.options = options_for_file(job.yaml);
  return job;
}

}  // namespace pgsink::cli
