#include "source/postgres/login.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "base/quote.h"
#include "plan/spelling.h"
#include "sink/query.h"

namespace pgsink::postgres {
namespace {

// Keeps libpq from its default files, which are those of the OS user that runs PostgreSQL.
constexpr const char* kNoFile = "/dev/null/none";

struct Mapping {
  bool exists = false;
  bool superuser = false;
  std::string user;
  std::string password;
};

Mapping read_mapping(const Server& server) {
  Mapping mapping;
  Query(
      "SELECT r.rolsuper, coalesce(o.name, r.rolname::text), o.password"
      " FROM pg_user_mappings m, pg_roles r, LATERAL (SELECT"
      "  max(option_value) FILTER (WHERE option_name = 'user') AS name,"
      "  max(option_value) FILTER (WHERE option_name = 'password') AS password"
      "  FROM pg_options_to_table(m.umoptions)) o"
      " WHERE m.srvid = $1::oid AND r.oid = $2::oid AND m.umuser IN (r.oid, 0)"
      " ORDER BY m.umuser DESC LIMIT 1")
      .integer(server.oid)
      .integer(server.owner)
      .run([&](RowView row) {
        mapping = {true, row.boolean(0), row.text(1), row.text(2)};
      });
  if (mapping.exists) return mapping;
  throw Error(
      sqlstate::kUndefinedObject,
      fmt::format("the owner of server \"{}\" has no user mapping", server.name()),
      fmt::format("As the owner, run CREATE USER MAPPING FOR CURRENT_USER SERVER {} OPTIONS "
                  "(user '...', password '...').",
                  quote_name(server.name())));
}

// The system's file of trusted certificates. libpq can find it only from version 16 on, so libcurl
// is asked first.
std::string trust_store() {
  if (const char* chosen = std::getenv("SSL_CERT_FILE")) return chosen;
  const char* built_in = curl_version_info(CURLVERSION_NOW)->cainfo;
  return built_in != nullptr ? built_in : "system";
}

std::vector<std::string> split_at_commas(const std::string& list) {
  std::vector<std::string> items;
  std::istringstream in(list + ',');
  for (std::string item; std::getline(in, item, ',');) items.emplace_back(trim(item));
  return items;
}

std::vector<Host> hosts_of(const Settings& settings) {
  const auto names = split_at_commas(settings.host.empty() ? "localhost" : settings.host);
  const auto ports = split_at_commas(settings.port);
  if (ports.size() != 1 && ports.size() != names.size()) {
    throw Error(sqlstate::kInvalidParameter,
                fmt::format("server \"{}\" has {} ports for {} host(s)", settings.server,
                            ports.size(), names.size()),
                "In the option port, give one port for all hosts, or one for each.");
  }
  std::vector<Host> hosts;
  for (size_t i = 0; i < names.size(); ++i) hosts.push_back({names[i], ports[i % ports.size()]});
  return hosts;
}

std::string authorities(const Settings& settings, const std::vector<Host>& hosts) {
  if (!settings.require_encryption) return kNoFile;
  // On a socket libpq would go ahead without TLS.
  if (std::ranges::any_of(hosts, &Host::is_socket)) {
    throw Error(sqlstate::kInvalidParameter,
                fmt::format("server \"{}\" requires encryption, which a Unix socket does not offer",
                            settings.server),
                "Set the option encryption 'prefer', or name a host.");
  }
  return settings.sslrootcert.empty() ? trust_store() : settings.sslrootcert;
}

}  // namespace

Error password_required(const std::string& server, std::string detail) {
  return {"2F003", fmt::format("server \"{}\" must log in to its source with a password", server),
          "Put one in the user mapping, and have the source's pg_hba.conf ask for it.",
          std::move(detail) + " Only a server that a superuser owns may do without."};
}

Login login_for(const Server& server) {
  const Settings& settings = server.settings;
  const Mapping mapping = read_mapping(server);
  if (!mapping.superuser && mapping.password.empty()) {
    throw password_required(server.name(), "The user mapping has none.");
  }
  const std::vector<Host> hosts = hosts_of(settings);
  return {.server = server.name(),
          .hosts = hosts,
          .keywords = {{"dbname", settings.dbname},
                       {"user", mapping.user},
                       {"password", mapping.password},
                       {"sslmode", settings.require_encryption ? "verify-full" : "prefer"},
                       {"sslrootcert", authorities(settings, hosts)},
                       {"sslcert", kNoFile},
                       {"sslkey", kNoFile},
                       {"sslcrl", kNoFile},
                       {"passfile", kNoFile},
                       {"gssencmode", "disable"},
                       {"client_encoding", "UTF8"},
                       {"application_name", "pgsink"},
                       {"keepalives_idle", "30"},
                       {"keepalives_interval", "10"},
                       {"keepalives_count", "3"}},
          .requires_encryption = settings.require_encryption,
          .must_use_password = !mapping.superuser,
          .timeout = network_timeout()};
}

std::chrono::milliseconds network_timeout() {
  std::chrono::milliseconds timeout{};
  Query(
      "SELECT (extract(epoch FROM current_setting('wal_receiver_timeout')::interval) * 1000)::int8")
      .run([&](RowView row) { timeout = std::chrono::milliseconds(row.integer(0)); });
  return timeout;
}

}  // namespace pgsink::postgres
