#include "source/sqlite/file_set/file_pattern.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <glob.h>
#include <unistd.h>

#include <filesystem>
#include <span>

#include "base/error.h"
#include "base/join.h"
#include "source/sqlite/file/paths.h"
#include "values/text.h"

namespace pgsink {
namespace {

std::vector<std::string> parts_of(const std::string& path) {
  std::vector<std::string> parts;
  for (const auto& part : std::filesystem::path(path).relative_path()) {
    if (!part.empty()) parts.push_back(part);
  }
  return parts;
}

std::string path_of(std::span<const std::string> parts) {
  std::string path;
  for (const std::string& part : parts) path += "/" + part;
  return path.empty() ? "/" : path;
}

std::vector<std::string> expand(const std::string& pattern) {
  glob_t found{};
  const int code = glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  if (code == GLOB_NOSPACE) throw std::bad_alloc();
  return paths;
}

bool matches(const std::string& pattern, const std::string& name, int flags = 0) {
  return fnmatch(pattern.c_str(), name.c_str(), flags) == 0;
}

// The length of the wildcards that the pattern starts with.
size_t wildcards_at(std::string_view pattern) {
  size_t end = 0;
  while (end < pattern.size()) {
    if (pattern[end] == '*' || pattern[end] == '?') {
      ++end;
      continue;
    }
    if (pattern[end] != '[') break;
    size_t close = pattern.find_first_not_of("!^", end + 1);
    // A bracket that comes first is a member of the set, and so is a class such as [:digit:].
    for (const size_t first = close; close < pattern.size(); ++close) {
      if (pattern[close] == ']' && close > first) break;
      if (pattern.substr(close).starts_with("[:")) {
        close = std::min(pattern.find(":]", close), pattern.size()) + 1;
      }
    }
    if (close >= pattern.size()) break;
    end = close + 1;
  }
  return end;
}

// Adds what each run of wildcards has matched in `name`, the earlier ones as little as they can.
void add_matched(std::string pattern, std::string name, std::vector<std::string>& matched) {
  while (!pattern.empty()) {
    const size_t run = wildcards_at(pattern);
    if (run == 0) {
      pattern.erase(0, pattern[0] == '\\' ? 2 : 1);
      name.erase(0, 1);
      continue;
    }
    const std::string wildcards = pattern.substr(0, run);
    pattern.erase(0, run);
    size_t size = pattern.empty() ? name.size() : 0;
    while (size < name.size() &&
           !(matches(pattern, name.substr(size)) && matches(wildcards, name.substr(0, size)))) {
      ++size;
    }
    matched.push_back(name.substr(0, size));
    name.erase(0, size);
  }
}

bool has_wildcard(const std::string& part) { return part.find_first_of("*?[\\") != part.npos; }

}  // namespace

FilePattern::FilePattern(const Settings& settings)
    : parts_(parts_of(settings.databases)), prefix_(settings.instance_prefix) {
  while (literal_parts_ + 1 < parts_.size() && !has_wildcard(parts_[literal_parts_])) {
    ++literal_parts_;
  }
}

std::string FilePattern::first_parts(size_t count) const {
  return path_of(std::span(parts_).first(count));
}

std::map<std::string, std::string> FilePattern::find() const {
  std::map<std::string, std::string> files;
  for (std::string& path : expand(path_of(parts_))) {
    if (auto instance = instance_of(path)) files.emplace(std::move(*instance), std::move(path));
    if (files.size() <= kMostFiles) continue;
    throw Error(sqlstate::kProgramLimit,
                fmt::format("\"{}\" matches more than {} files", path_of(parts_), kMostFiles),
                "Divide the files among several servers, with narrower patterns.");
  }
  return files;
}

std::map<std::string, DirectoryEvents::Interest> FilePattern::directories() const {
  using enum DirectoryEvents::Interest;
  std::map<std::string, DirectoryEvents::Interest> found;
  for (size_t depth = literal_parts_; depth < parts_.size(); ++depth) {
    const auto interest = depth + 1 == parts_.size() ? Writes : Names;
    if (depth == literal_parts_) {
      found[first_parts(depth)] = interest;
      continue;
    }
    // The slash asks for directories.
    for (const std::string& path : expand(first_parts(depth) + "/")) {
      if (path.ends_with('/')) found[path.substr(0, path.size() - 1)] = interest;
    }
  }
  return found;
}

std::vector<std::string> FilePattern::closed_directories() const {
  std::vector<std::string> closed;
  for (const auto& [path, interest] : directories()) {
    const int mode = has_wildcard(parts_.at(parts_of(path).size())) ? R_OK | X_OK : X_OK;
    if (access(path.c_str(), mode) != 0 && errno == EACCES) closed.push_back(path);
  }
  return closed;
}

bool FilePattern::leads_to_match(const std::string& path) const {
  const size_t depth = parts_of(path).size();
  return depth <= parts_.size() && matches(first_parts(depth), path, FNM_PATHNAME | FNM_PERIOD);
}

std::optional<std::string> FilePattern::instance_of(const std::string& path) const {
  const std::vector<std::string> names = parts_of(path);
  if (names.size() != parts_.size() || database_of(path) != path) return std::nullopt;
  std::vector<std::string> matched;
  for (size_t part = 0; part < parts_.size(); ++part) {
    // A pattern such as ".*" would otherwise lead upwards.
    const bool climbs = has_wildcard(parts_[part]) && (names[part] == "." || names[part] == "..");
    if (climbs || !matches(parts_[part], names[part], FNM_PERIOD)) return std::nullopt;
    if (part >= literal_parts_) add_matched(parts_[part], names[part], matched);
  }
  const std::string name = join(matched, "/");
  // These have one slash more than any usual name.
  if (name.empty()) return prefix_ + "/" + repair_text(names.back());
  return prefix_ +
         (is_clean_text(name) ? name : fmt::format("{}/{}", repair_text(name), hex_text(name)));
}

std::optional<std::string> FilePattern::resolve(const std::string& path) const {
  const std::vector<std::string> names = parts_of(path);
  std::filesystem::path expected = real_path(first_parts(literal_parts_));
  for (size_t part = literal_parts_; part < names.size(); ++part) expected /= names[part];
  std::string resolved = expected.lexically_normal();
  return real_path(resolved) == resolved ? std::optional(std::move(resolved)) : std::nullopt;
}

std::string database_of(const std::string& path) {
  for (const std::string_view suffix : {"-wal", "-shm", "-journal"}) {
    if (path.ends_with(suffix)) return path.substr(0, path.size() - suffix.size());
  }
  return path;
}

Settings settings_of_file(Settings settings, std::string instance, std::string path) {
  settings.instance = std::move(instance);
  settings.database = std::move(path);
  return settings;
}

InstancePaths paths_of_instance(const Settings& settings, const std::string& instance) {
  if (settings.is_file_set() == instance.empty()) {
    throw Error(sqlstate::kInvalidParameter,
                fmt::format("server \"{}\" has {}", settings.server,
                            instance.empty() ? "many files" : "only one source"),
                instance.empty()
                    ? "Name one of them with \"instance\". The view pgsink_files lists them."
                    : "Leave out \"instance\".");
  }
  const FilePattern pattern(settings);
  const std::map<std::string, std::string> files = pattern.find();
  const auto file = files.find(instance);
  const auto path = file != files.end() ? pattern.resolve(file->second) : std::nullopt;
  if (!path) {
    throw Error(
        sqlstate::kUndefinedObject,
        fmt::format("no file of server \"{}\" is instance \"{}\"", settings.server, instance),
        "The view pgsink_files lists the instances.");
  }
  return {file->second, *path};
}

Settings settings_of_instance(const Settings& settings, const std::string& instance) {
  if (!settings.is_file_set() && instance.empty()) return settings;
  return settings_of_file(settings, instance, paths_of_instance(settings, instance).real);
}

}  // namespace pgsink
