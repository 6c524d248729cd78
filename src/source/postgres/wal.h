#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "source/postgres/connection.h"
#include "source/postgres/lsn.h"

// How the source's WAL relates to what its queries see.
namespace pgsink::postgres {

inline constexpr int kFirstWithFailoverSlots = 170000;

// The transactions that had ended at some moment.
struct EndedTransactions {
  static EndedTransactions by_now(Connection& source);

  // IDs wrap around, but a slot keeps those that it can deliver within half the circle.
  bool includes(uint32_t xid) const {
    return static_cast<int32_t>(xid - next) < 0 && std::ranges::count(running, xid) == 0;
  }

  uint32_t next = 0;
  std::vector<uint32_t> running;
};

// An LSN after every commit that is visible now, and up to which the WAL can be read.
Lsn visible_end(Connection& source);

// A commit is in the WAL before queries see it, and long before if it waits for a standby.
void await_visible(Connection& source, uint32_t xid);

// The source holds a failover slot back until the standbys in synchronized_standby_slots have the
// WAL. It does not do so for a temporary slot, whose reader must call this.
void await_standbys(Connection& source, Lsn lsn);

}  // namespace pgsink::postgres
