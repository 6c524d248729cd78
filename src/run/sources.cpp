#include "run/sources.h"

#include "source/postgres/postgres_source.h"
#include "source/sqlite/sqlite_source.h"

namespace pgsink {

std::unique_ptr<Source> source_for(const Server& server) {
  if (server.settings.kind == Kind::Postgres) return postgres::make_source(server);
  return std::make_unique<SqliteSource>(server);
}

}  // namespace pgsink
