#pragma once

#include <memory>

#include "source/source.h"

namespace pgsink {

// Connects to nothing yet. The server must outlive the result.
std::unique_ptr<Source> source_for(const Server& server);
// The same. Throws if the server has many files.
std::unique_ptr<SingleSource> single_source_for(const Server& server);

// The server itself, or if it has many files, one like it for each of them.
std::vector<Server> servers_of_instances(const Server& server);
// Returns one of those. Throws if a server with many files is given no instance, or another server
// is given one.
Server server_of_instance(Server server, const std::optional<std::string>& instance);

}  // namespace pgsink
