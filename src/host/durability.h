#pragma once

#include <cstdint>

#include "host/session.h"

namespace pgsink::host {

// 0 until the transaction has written.
uint64_t transaction_id();

// A mark for make_durable(), after every commit whose rows this process has written or locked.
uint64_t wal_written();
void make_durable(uint64_t mark);

void commit_durably();

// Runs `undo` if the present (sub)transaction aborts. It must not call the host, and may fail.
void on_abort(Body undo);

}  // namespace pgsink::host
