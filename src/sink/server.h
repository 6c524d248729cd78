#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/settings.h"
#include "sink/store.h"

namespace pgsink {

// The server was altered while a pass waited for its locks.
class ServerAltered : public Error {
 public:
  explicit ServerAltered(const std::string& server)
      : Error(sqlstate::kSerializationFailure,
              "server \"" + server + "\" was altered during the pass", "Run the pass again.") {}
};

// The OID of the command's own server; see use_own_server().
inline constexpr Oid kOwnServer = 1;

// A foreign server of the pgsink wrapper.
struct Server {
  Oid oid = 0;
  Oid owner = 0;
  std::string version;
  Options options;
  Settings settings;

  // The version of a server whose target is its application's own by now. The mark is on the server
  // because a cutover leaves nothing of pgsink's in the target.
  static constexpr std::string_view kCutOver = "cut over";
  bool is_cut_over() const { return version == kCutOver; }

  const std::string& name() const { return settings.server; }
  bool sets(std::string_view option) const;
  bool is_own() const { return oid == kOwnServer; }
  // For a hint: the command for the command's own server, and the SQL for a foreign server.
  std::string to_run(const std::string& command, const std::string& sql) const {
    return is_own() ? "pgsink " + command : sql;
  }

  // Survives a rename, a restart and a failover, but not a dump and restore.
  std::string identity() const;

  // Runs `body` as the owner, with the settings that every statement on the target relies on.
  void as_owner(const Body& body) const;
};

std::string identity_of(Oid oid);

// The command's server, which is in no catalog and belongs to whoever is connected. From this call
// on, it stands among all_servers() in place of any foreign server of its name.
void use_own_server(const std::string& name, Options options);

Error cut_over_error(const Server& server);
void require_not_cut_over(const Server& server);

// All of this database, in name order.
std::vector<Server> all_servers();
// The same without the command's own.
std::vector<Server> foreign_servers();

std::optional<Server> find_server(Oid oid);

// The named server, whose owner's rights the caller must have; without a name, the caller's own
// that have not been cut over.
std::vector<Server> servers_to_run(const std::optional<std::string>& name);

}  // namespace pgsink
