#include "cli/way.h"

#include "cli/direct_way.h"
#include "cli/output.h"
#include "cli/server_way.h"

namespace pgsink::cli {

std::unique_ptr<Way> choose_way(const Job& job, Purpose purpose) {
  if (job.is_direct) return direct_way(job, "", print_notice);
  auto connection = std::make_unique<Connection>(job.dsn);
  // The extension needs a session of its own, and a pooler's mode cannot be detected. So through a
  // pooler it is used only if the foreign server exists already.
  const bool needs_server = purpose == Purpose::Watch || connection->is_pooled();
  if (const std::optional<std::string> why = objection_to_server(*connection, job, needs_server)) {
    connection.reset();
    return direct_way(job, *why, print_notice);
  }
  return server_way(job, std::move(connection));
}

}  // namespace pgsink::cli
