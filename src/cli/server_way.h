#pragma once

#include "cli/way.h"

namespace pgsink::cli {

// Returns why the extension cannot do the job, or nothing once it has proved that it reads the same
// file that the config names on this host. It changes nothing in the database.
std::optional<std::string> objection_to_server(Connection& connection, const Job& job,
                                               bool needs_foreign_server);

// Keeps a foreign server in step with the config, and calls the SQL functions.
std::unique_ptr<Way> server_way(const Job& job, std::unique_ptr<Connection> connection);

}  // namespace pgsink::cli
