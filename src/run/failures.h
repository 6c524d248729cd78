#pragma once

#include "sink/shared_status.h"
#include "sink/source_state.h"

// A failed pass rolls back, and so cannot record itself in the target. It leaves a note in the
// SharedStatus, which the views read, and which the next transaction to write the state row stores.
namespace pgsink {

// It needs no transaction, and works in one that has failed.
void note_failure(const Server& server, const Error& error, bool needs_reload,
                  std::optional<Instant> started_at = {});

// Runs the body. If it throws, this notes the failure and throws it again.
void noting_failure(const Server& server, const Body& body);

HistoryEntry history_entry(const Failure& failure);

// Adds the failure to the state's error count, last error and halt.
void add_failure(const Failure& failure, SourceState& state);

// The same with the server's noted failures, which it also adds to the history. The caller holds
// the state, and will write it.
void take_failures(const Target& target, SourceState& state);

// Writes the noted failures to the target. Call it as the server's owner.
void store_failures(const Server& server);

}  // namespace pgsink
