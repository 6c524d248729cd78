#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "plan/settings.h"

namespace pgsink::cli {

// A pgsink.yaml, resolved against this process's directory and environment.
struct Job {
  std::string server;
  std::string instance;
  std::string database;  // or the pattern of source.files
  std::string dsn;
  std::string yaml;  // for pgsink_configure; it lacks target.dsn, and is empty without a config
  std::optional<std::vector<std::string>> tables;  // --tables
  Options options;                                 // of a server that matches the config
  bool is_direct = false;                          // --direct
  bool passes_migrate = false;                     // otherwise only migrate() changes tables
};

// Throws one Error that lists every mistake in the file.
Job load_job(const Arguments& arguments);

std::string absolute_path(const std::string& path);

}  // namespace pgsink::cli
