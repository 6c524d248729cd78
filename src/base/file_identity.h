#pragma once

#include <optional>
#include <string>

// Lets two processes find out whether a path leads both of them to the very same file.
namespace pgsink {

// Names the running kernel, and the inodes on the way. Nothing if this process cannot read the
// file.
std::optional<std::string> file_identity(const std::string& path);

// Whether the process that made `identity` of this path has the file that it leads to here. Where
// this process may not enter a folder on the way, it is enough that both have that folder.
bool is_same_file(const std::string& path, const std::string& identity);

}  // namespace pgsink
