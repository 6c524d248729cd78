#include "run/sources.h"

#include "source/postgres/postgres_source.h"
#include "source/sqlite/file_set/file_set_source.h"
#include "source/sqlite/sqlite_source.h"

namespace pgsink {

std::unique_ptr<Source> source_for(const Server& server) {
  if (server.settings.is_file_set()) return std::make_unique<FileSetSource>(server);
  return single_source_for(server);
}

std::unique_ptr<SingleSource> single_source_for(const Server& server) {
  if (server.settings.is_file_set()) {
    throw Error(sqlstate::kFeatureNotSupported, "server \"" + server.name() + "\" has many files",
                "Use a server with the option \"database\" for this.");
  }
  if (server.settings.kind == Kind::Postgres) return postgres::make_source(server);
  return std::make_unique<SqliteSource>(server);
}

std::vector<Server> servers_of_instances(const Server& server) {
  return server.settings.is_file_set() ? servers_of_files(server) : std::vector{server};
}

Server server_of_instance(Server server, const std::optional<std::string>& instance) {
  server.settings = settings_of_instance(server.settings, instance.value_or(""));
  return server;
}

}  // namespace pgsink
