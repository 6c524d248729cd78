#pragma once

#include <cstdint>
#include <string>

#include "source/postgres/connection.h"
#include "source/postgres/lsn.h"

// How the source's WAL relates to what its queries see.
namespace pgsink::postgres {

// The system identifier and timeline. It takes a replication connection.
std::string history_of(Connection& source);

// An LSN after every commit that is visible now, and up to which the WAL can be read.
Lsn visible_end(Connection& source);

// A commit is in the WAL before queries see it, and long before if it waits for a standby.
void await_visible(Connection& source, uint32_t xid);

}  // namespace pgsink::postgres
