#include "sink/server.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quote.h"
#include "sink/query.h"

namespace pgsink {
namespace {

std::optional<Server> own_server;

void add_own_server(std::vector<Server>& servers) {
  Server own = *own_server;
  own.owner = store().session().user;
  const auto place = std::ranges::lower_bound(servers, own.name(), {}, &Server::name);
  if (place == servers.end() || place->name() != own.name()) {
    servers.insert(place, std::move(own));
  } else {
    own.version = place->version;
    *place = std::move(own);
  }
}

}  // namespace

void use_own_server(const std::string& name, Options options) {
  Settings settings = read_settings(name, options);
  own_server = {.oid = kOwnServer, .options = std::move(options), .settings = std::move(settings)};
}

bool Server::sets(std::string_view option) const {
  return std::ranges::any_of(options, [&](const auto& pair) { return pair.first == option; });
}

std::string Server::identity() const { return is_own() ? "command/" + name() : identity_of(oid); }

std::string identity_of(Oid oid) {
  const PgsinkSession session = store().session();
  return fmt::format("{}/{}/{}", session.cluster, session.database, oid);
}

Error cut_over_error(const Server& server) {
  return {sqlstate::kNotInPrerequisiteState,
          fmt::format("server \"{}\" has been cut over", server.name()),
          server.is_own()
              ? "To copy the file again, give it another target.schema."
              : "Drop the server. To copy the file again, create one with another schema.",
          "A pass would overwrite the application's rows with those of the old file."};
}

void require_not_cut_over(const Server& server) {
  if (server.is_cut_over()) throw cut_over_error(server);
}

void Server::as_owner(const Body& body) const {
  store().as_role(owner, [&] {
    // Plans are kept, and one made while a table was empty must still use its key when it is full.
    store().set("enable_seqscan", "off");
    store().set("enable_bitmapscan", "off");
    store().set("enable_tidscan", "on");
    store().set("jit", "off");
    // Input functions must read the same text the same way in every session.
    store().set("DateStyle", "ISO, YMD");
    store().set("TimeZone", "UTC");
    store().set("IntervalStyle", "postgres");
    body();
  });
}

std::vector<Server> foreign_servers() {
  std::vector<Server> servers;
  std::vector<std::string> names;
  const auto add_option = [&](RowView row) {
    const auto oid = static_cast<Oid>(row.integer(0));
    if (servers.empty() || servers.back().oid != oid) {
      servers.push_back({oid, static_cast<Oid>(row.integer(1)), row.text(4)});
      names.push_back(row.text(2));
    }
    if (row.is_null(3)) return;
    const std::string_view option = row.bytes(3);
    const size_t equals = option.find('=');
    servers.back().options.emplace_back(option.substr(0, equals), option.substr(equals + 1));
  };
  // For the safe search_path.
  store().as_role(store().session().user, [&] {
    Query(
        "SELECT s.oid, s.srvowner, s.srvname::text, o.option, s.srvversion"
        " FROM pg_foreign_server s"
        " JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw"
        " LEFT JOIN unnest(s.srvoptions) WITH ORDINALITY o(option, n) ON true"
        " WHERE w.fdwname = 'pgsink' ORDER BY s.srvname, o.n")
        .run(add_option);
  });
  for (size_t i = 0; i < servers.size(); ++i) {
    servers[i].settings = read_settings(names[i], servers[i].options);
  }
  return servers;
}

std::vector<Server> all_servers() {
  std::vector<Server> servers = foreign_servers();
  if (own_server) add_own_server(servers);
  return servers;
}

std::optional<Server> find_server(Oid oid) {
  for (Server& server : all_servers()) {
    if (server.oid == oid) return std::move(server);
  }
  return std::nullopt;
}

std::vector<Server> servers_to_run(const std::optional<std::string>& name) {
  const Oid caller = store().session().user;
  std::vector<Server> servers = all_servers();
  std::erase_if(servers, [&](const Server& server) {
    return name ? server.name() != *name : server.owner != caller || server.is_cut_over();
  });
  if (servers.empty()) {
    throw Error(sqlstate::kUndefinedObject,
                name ? fmt::format("pgsink server \"{}\" does not exist", *name)
                     : "the current user owns no pgsink server",
                fmt::format("Name an existing one, or run CREATE SERVER {} FOREIGN DATA WRAPPER "
                            "pgsink OPTIONS (database '/path/to/apiary.db').",
                            quote_name(name.value_or("apiary"))));
  }
  if (!store().has_rights_of(caller, servers[0].owner)) {
    throw Error(sqlstate::kInsufficientPrivilege,
                fmt::format("must be owner of foreign server {}", servers[0].name()),
                "Connect as its owner, or as a member of that role.");
  }
  return servers;
}

}  // namespace pgsink
