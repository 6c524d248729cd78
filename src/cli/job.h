#pragma once

#include <optional>
#include <string>

#include "cli/commands.h"
#include "cli/connection.h"

namespace pgsink::cli {

// A pgsink.yaml, resolved against this process's directory and environment.
struct Job {
  std::string server;
  std::string instance;
  std::string database;
  std::string dsn;
  std::string yaml;                   // for pgsink_configure; it lacks target.dsn
  std::optional<std::string> tables;  // --tables

  // $1 and $2 of a call that takes kServerAndTables.
  Parameters server_and_tables() const { return {server, tables}; }
};

inline constexpr const char* kServerAndTables = "$1, string_to_array($2, ',')";

// Throws one Error that lists every mistake in the file.
Job load_job(const Arguments& arguments);

std::string absolute_path(const std::string& path);

// What to do when the server finds no file at `database`.
std::string hint_for_unseen_file(const std::string& database);

}  // namespace pgsink::cli
