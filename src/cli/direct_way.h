#pragma once

#include "cli/way.h"

namespace pgsink::cli {

// Reads the file in this process, and writes over the connection. `reason` may be empty.
std::unique_ptr<Way> direct_way(const Job& job, std::string reason, NoticeHandler on_notice);

}  // namespace pgsink::cli
