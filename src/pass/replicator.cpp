#include "pass/replicator.h"

#include "pass/file_replicator.h"
#include "postgres/replicator.h"

namespace pgsink {

std::unique_ptr<Replicator> replicator_for(const Server& server) {
  if (server.settings.kind == Kind::Postgres) return postgres::make_replicator(server);
  return std::make_unique<FileReplicator>(server);
}

}  // namespace pgsink
