#include "sink/schema_lock.h"

#include <fmt/core.h>

#include "base/hash.h"
#include "sink/query.h"

namespace pgsink {
namespace {

int64_t lock_key(const Settings& settings) {
  return static_cast<int64_t>(hash_bytes("pgsink " + settings.schema));
}

}  // namespace

SchemaBusy::SchemaBusy(const Settings& settings)
    : StoreError(
          sqlstate::kLockNotAvailable,
          fmt::format("another session is changing the tables of schema \"{}\"", settings.schema),
          "Try again when its transaction has ended.") {}

void lock_schema(const Settings& settings) {
  if (!Query("SELECT WHERE pg_try_advisory_xact_lock($1)")
           .integer(lock_key(settings))
           .finds_row()) {
    throw SchemaBusy(settings);
  }
}

void require_schema_free(const Settings& settings) {
  const bool is_free = Query(
                           "SELECT WHERE CASE WHEN pg_try_advisory_lock_shared($1) THEN "
                           "pg_advisory_unlock_shared($1) END")
                           .integer(lock_key(settings))
                           .finds_row();
  if (!is_free) throw SchemaBusy(settings);
}

void taking_turns(const Server& server, const Body& body) {
  for (;;) {
    try {
      return store().subtransaction([&] { server.as_owner(body); });
    } catch (const SchemaBusy&) {
      // Most who wait will find their work done, and must not then hold up the others.
      server.as_owner([&] {
        Query("SELECT pg_advisory_lock_shared($1), pg_advisory_unlock_shared($1)")
            .integer(lock_key(server.settings))
            .run();
      });
    }
  }
}

}  // namespace pgsink
