#pragma once

#include "cli/way.h"

namespace pgsink::cli {

// Why the extension cannot do the job. There is none only if it has proved that it reads the very
// file that the config names here. Changes nothing.
std::optional<std::string> objection_to_server(Connection& connection, const Job& job,
                                               bool needs_foreign_server);

// Keeps a foreign server in step with the config, and calls the SQL functions.
std::unique_ptr<Way> server_way(const Job& job, std::unique_ptr<Connection> connection);

}  // namespace pgsink::cli
