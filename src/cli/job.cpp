#include "cli/job.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "base/limits.h"
#include "config/file.h"
#include "config/names.h"
#include "config/spelling.h"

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

class Resolver {
 public:
  explicit Resolver(ConfigFile& file) : file_(file) {}

  // A failure of `step` becomes one of the file's mistakes.
  void attempt(const Place& place, const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      file_.config.findings.push_back({Severity::Error, "", place.say(error.message), error.hint});
    }
  }

  void set_source(std::string_view key, const std::string& text) {
    YamlNode& node = *file_.document.find("source")->find(key);
    node.text = text;
    node.bare = false;
  }

  void expand_extra_fields() {
    if (YamlNode* defaults = file_.document.find("defaults")) expand_in(*defaults, "defaults");
    if (YamlNode* tables = file_.document.find("tables")) {
      for (YamlNode& table : tables->children) expand_in(table, "tables." + table.key);
    }
  }

 private:
  void expand_in(YamlNode& section, const std::string& path) {
    YamlNode* fields = section.find("extra_fields");
    if (fields == nullptr) return;
    for (YamlNode& field : fields->children) {
      YamlNode* long_form = field.find("value");
      YamlNode& value = long_form == nullptr ? field : *long_form;
      attempt({field.line, fmt::format("{}.extra_fields.{}", path, field.key)}, [&] {
        const std::string written = std::exchange(value.text, expand_extra(value.text));
        if (value.text != written) value.bare = false;
      });
    }
  }

  ConfigFile& file_;
};

std::string connection_string(const std::string& written) {
  std::string dsn(trim(expand_dsn(written)));
  if (dsn.empty()) {
    throw Error(sqlstate::kInvalidParameter, "is required", "Write postgres:///database, say.");
  }
  check_dsn(dsn);
  return dsn;
}

std::optional<std::string> table_list(const std::vector<std::string>& given) {
  std::vector<std::string_view> names;
  std::ranges::transform(given, std::back_inserter(names), trim);
  std::erase(names, "");
  if (names.empty()) return std::nullopt;
  return fmt::format("{}", fmt::join(names, ","));
}

Error missing_extension(Connection& connection) {
  const std::string major =
      connection.value("SELECT current_setting('server_version_num')::int / 10000");
  return {sqlstate::kFeatureNotSupported,
          "the pgsink extension is not installed on the PostgreSQL server",
          fmt::format("On the server's host, which must be Apiary's too, install the package "
                      "postgresql-{}-pgsink, or run make install.",
                      major)};
}

}  // namespace

std::string absolute_path(const std::string& path) {
  if (path.starts_with('/')) return path;
  const std::filesystem::path whole = std::filesystem::absolute(path);
  // Past a symbolic link, ".." does not undo the step before it.
  return path.find("..") == std::string::npos ? whole.lexically_normal() : whole;
}

std::string hint_for_unseen_file(const std::string& database) {
  if (std::error_code ignored; !std::filesystem::exists(database, ignored)) {
    return "Correct source.dsn or --db. A relative path starts at the working directory.";
  }
  return "The file is here, but the server cannot see it. PostgreSQL must run on Apiary's host; "
         "if it runs in a container, mount the file's directory there under the same path.";
}

Job load_job(const Arguments& arguments) {
  ConfigFile file = read_config_file(read_file(arguments.config));
  Job job{.server = fit_name(file.instance),
          .instance = file.instance,
          .tables = table_list(arguments.tables)};
  Resolver resolver(file);
  if (!trim(file.source_dsn.name).empty()) {
    resolver.attempt(file.source_dsn.place, [&] {
      job.database = absolute_path(arguments.database.empty() ? source_path(file.source_dsn.name)
                                                              : arguments.database);
      resolver.set_source("dsn", escape_placeholders(job.database));
    });
  }
  if (!file.wake.name.empty())
    resolver.set_source("wake", "unix://" + absolute_path(file.wake.name));
  resolver.attempt(file.target_dsn.place,
                   [&] { job.dsn = connection_string(file.target_dsn.name); });
  if (file.config.reads_environment) resolver.expand_extra_fields();
  throw_errors(file.config.findings, sqlstate::kInvalidParameter, arguments.config);
  job.yaml = write_yaml(file.document);
  return job;
}

void begin_with_extension(Connection& connection) {
  connection.query("BEGIN");
  if (connection.find_extension()) return;
  if (connection.query("SELECT FROM pg_available_extensions WHERE name = 'pgsink'").empty()) {
    throw missing_extension(connection);
  }
  if (connection.value("SHOW is_superuser") != "on") {
    throw Error(
        sqlstate::kInsufficientPrivilege,
        "the pgsink extension has not been created in this database",
        fmt::format("Have a superuser run there: CREATE EXTENSION pgsink; GRANT USAGE ON "
                    "FOREIGN DATA WRAPPER pgsink TO {0}; GRANT pg_read_server_files TO {0};",
                    connection.value("SELECT quote_ident(current_user)")));
  }
  connection.query("CREATE EXTENSION pgsink");
  connection.find_extension();
}

void begin_with_server(Connection& connection, const Job& job) {
  begin_with_extension(connection);
  try {
    connection.work("SELECT pgsink_configure($1, $2)", {job.server, job.yaml});
  } catch (Error& error) {
    if (error.sqlstate == sqlstate::kInsufficientPrivilege && error.hint.empty()) {
      error.hint =
          "The role needs GRANT USAGE ON FOREIGN DATA WRAPPER pgsink, and must own the server "
          "if that exists.";
    }
    throw;
  }
}

}  // namespace pgsink::cli
