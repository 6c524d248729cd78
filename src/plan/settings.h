#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace pgsink {

enum class Kind { Apiary, Sqlite, Postgres };

using Options = std::vector<std::pair<std::string, std::string>>;

// A server's options, with the defaults filled in.
struct Settings {
  std::string server;
  Kind kind = Kind::Apiary;
  std::string database;
  // A pattern. Each of its files has a copy of these settings, with `database` and `instance` set.
  std::string databases;
  std::string instance_prefix;  // of those files
  std::string schema;
  std::string instance;
  bool has_instance_column = true;
  std::string wake;
  std::chrono::microseconds interval = std::chrono::seconds(10);
  std::chrono::microseconds overlap = std::chrono::seconds(30);
  size_t batch_size = 4000;
  bool migrate = true;
  bool distribute = false;
  std::string config;  // YAML or JSON text

  std::string host;
  std::string port;
  std::string dbname;
  bool require_encryption = true;
  std::string sslrootcert;

  bool is_file_set() const { return database.empty() && !databases.empty(); }
  std::string prefix() const { return kind == Kind::Apiary ? "apiary" : "pgsink"; }
  std::string instance_column() const { return prefix() + "_instance"; }
};

// Reads options that the validator has accepted; `config` stays unparsed.
Settings read_settings(const std::string& server, const Options& options);

enum class OptionOwner { Wrapper, Server, UserMapping, ForeignTable, Column };

// The validator. Opens nothing and expands no ${env:…}, so that a dump always restores.
// `may_read_files` says whether the caller has the rights of pg_read_server_files.
void validate_options(OptionOwner owner, const Options& options, bool may_read_files);

// Throws unless `may_read_files`. `what` completes "only a role with … may use".
void require_file_rights(bool may_read_files, std::string_view what);

}  // namespace pgsink
