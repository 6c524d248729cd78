#include "pass/replicator.h"

#include "pass/file_replicator.h"

namespace pgsink {

std::unique_ptr<Replicator> replicator_for(const Server& server) {
  if (server.settings.kind == Kind::Postgres) {
    throw Error(sqlstate::kFeatureNotSupported, "kind \"postgres\" cannot be replicated",
                "Use a native subscription.");
  }
  return std::make_unique<FileReplicator>(server);
}

}  // namespace pgsink
