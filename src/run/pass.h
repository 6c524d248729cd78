#pragma once

#include <optional>
#include <string>

#include "run/sources.h"

namespace pgsink {

// The history has each call, but only the sum of a follower's passes in each minute.
enum class RunBy { Call, Follower };

// One pass in the current transaction, as the server's owner, with its record in the status.
PassResult run_pass(const Server& server, Source& source, const PassRequest& request);

// The same for a caller that is the owner already, and holds `state`.
PassResult run_pass(const Target& target, SourceState& state, Source& source,
                    const PassRequest& request, RunBy run_by = RunBy::Call);

// Accepts the source as it is now. `archive_as` first moves the rows so far to that instance.
PassResult reload(const Server& server, const std::optional<std::string>& archive_as,
                  bool overwrite, const std::optional<std::string>& instance);

// Refuses passes until a reload.
void stop(const Server& server);
void require_not_stopped(const Server& server, const SourceState& state);

}  // namespace pgsink
