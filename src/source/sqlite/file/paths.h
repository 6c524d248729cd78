#pragma once

#include <string>

namespace pgsink {

// The path with symbolic links resolved, which is where SQLite looks for -wal and -shm.
std::string real_path(const std::string& path);

// Throws unless this process can read the database and the side files that exist. The hint is
// the command that grants what is missing.
void require_readable(const std::string& path);

}  // namespace pgsink
