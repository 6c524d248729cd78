// Lets many servers and hosts create and alter the tables of one schema without a deadlock.
//
// A pass finds out that DDL is due only once it has locked the tables, and DDL waits for every such
// lock. So a pass never waits for the schema's lock where it is. It backs out, which releases its
// tables, waits, and starts again.
#pragma once

#include "sink/server.h"

namespace pgsink {

// Another transaction holds the schema's lock. A follower gives way, as for any other lock.
class SchemaBusy : public StoreError {
 public:
  explicit SchemaBusy(const Settings& settings);
};

// Comes before any DDL in the schema, and holds until the transaction ends. Throws SchemaBusy.
void lock_schema(const Settings& settings);

// Throws SchemaBusy if the lock is held. It takes no lock, and costs far less than a pass that
// backs out.
void require_schema_free(const Settings& settings);

// Runs the body as the server's owner. After a SchemaBusy it undoes the body's work, waits until
// the lock is free, and runs it again.
void taking_turns(const Server& server, const Body& body);

}  // namespace pgsink
