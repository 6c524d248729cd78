#include "cli/server.h"

#include <fmt/core.h>

namespace pgsink::cli {
namespace {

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
