#include <fmt/core.h>

#include <map>

#include "api/call.h"
#include "source/postgres/position.h"
#include "source/postgres/slot.h"

namespace pgsink::api {
namespace {

// The server's options are gone by now, so its state is sought in every schema.
std::optional<postgres::Position> stored_position(const std::string& identity) {
  constexpr const char* kStateTable = "pgsink_sync_source";
  std::vector<std::string> schemas;
  Query(
      "SELECT n.nspname::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
      " WHERE c.relname = $1::name AND c.relkind = 'r' AND pg_has_role(c.relowner, 'USAGE')")
      .text(kStateTable)
      .run([&](RowView row) { schemas.push_back(row.text(0)); });
  std::string position;
  for (const std::string& schema : schemas) {
    try {
      store().subtransaction([&] {
        const Relation state = Relation::find(schema, kStateTable, Intent::Read).value();
        state
            .query(fmt::format("SELECT position FROM {} WHERE identity = $1 AND position <> ''",
                               state.name))
            .text(identity)
            .run([&](RowView row) { position = row.text(0); });
      });
    } catch (const Error& error) {
      // A table that cannot be read must not stand in the way of a DROP.
      if (error.sqlstate == sqlstate::kQueryCanceled) throw;
    }
  }
  return postgres::Position::parse(position);
}

}  // namespace

void warn_of_dropped(const Arguments& /*arguments*/, Result& /*result*/) {
  store().as_role(store().session().user, [] {
    std::map<std::string, std::string> identities;
    Query(
        "SELECT object_name, objid FROM pg_event_trigger_dropped_objects()"
        " WHERE classid = 'pg_foreign_server'::regclass")
        .run([&](RowView row) {
          identities[row.text(0)] = identity_of(static_cast<Oid>(row.integer(1)));
        });
    for (const auto& [server, identity] : identities) {
      const std::optional<postgres::Position> position = stored_position(identity);
      if (!position) continue;
      const std::string& slot = position->slot;
      store().warn({sqlstate::kWarning,
                    fmt::format("server \"{}\" was not stopped, so slot and publication \"{}\" "
                                "remain on its source, and retain WAL there",
                                server, slot),
                    "On the source, run " + postgres::removal_sql(slot)});
    }
  });
}

}  // namespace pgsink::api
