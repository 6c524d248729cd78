#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sink/store.h"

namespace pgsink {

// The arguments of pgsink_run, whose caller is told of every pass.
struct RunOptions {
  std::optional<std::vector<std::string>> tables;
  bool verbose = false;
};

// Keeps the server's target current, each pass in a transaction of its own, until the server is
// dropped. In the background it also ends when it is paused; for a caller, when that cancels it.
// The process must show itself as following, and stops doing so at the end.
void follow_server(Oid server, std::optional<RunOptions> caller);

}  // namespace pgsink
