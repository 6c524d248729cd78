#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "plan/settings.h"
#include "source/sqlite/file/directory_events.h"

namespace pgsink {

// The option `databases`: which files it stands for, and the instance that each one is.
class FilePattern {
 public:
  static constexpr size_t kMostFiles = 50'000;

  explicit FilePattern(const Settings& settings);

  // The path of each match, by instance. Side files are left out, but nothing is opened, so a match
  // may yet turn out to be no database. Throws beyond kMostFiles.
  std::map<std::string, std::string> find() const;
  // The directories in which a match may appear, or one that leads to it.
  std::map<std::string, DirectoryEvents::Interest> directories() const;
  // The directories on the way that this process may not list.
  std::vector<std::string> closed_directories() const;

  // Nothing unless the path matches. No two paths have the same instance.
  std::optional<std::string> instance_of(const std::string& path) const;
  // Whether a match may lie at this path or below it.
  bool leads_to_match(const std::string& path) const;
  // The real path of a match. Nothing if a symbolic link is followed past the first wildcard, which
  // leads to a file that the pattern does not cover, or to one that is an instance already.
  std::optional<std::string> resolve(const std::string& path) const;

 private:
  std::string first_parts(size_t count) const;

  std::vector<std::string> parts_;  // between the slashes
  size_t literal_parts_ = 0;        // before the first with a wildcard, which the last may lack too
  std::string prefix_;
};

// The database's path for that of its -wal, -shm or -journal file, and any other path as it is.
std::string database_of(const std::string& path);

// The settings with which one of the files is a server's only source.
Settings settings_of_file(Settings settings, std::string instance, std::string path);

struct InstancePaths {
  std::string match;  // as FilePattern::find() gives it
  std::string real;   // as FilePattern::resolve() gives it
};
// Finds the file of the instance that a user has named. Throws if there is none.
InstancePaths paths_of_instance(const Settings& settings, const std::string& instance);
// The settings of that file. A server with one source takes no name, and keeps its settings.
Settings settings_of_instance(const Settings& settings, const std::string& instance);

}  // namespace pgsink
