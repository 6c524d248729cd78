#include "source/postgres/login.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <cstdlib>

#include "base/quote.h"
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

// libpq learnt to find it in 16, and libcurl knows where this system keeps it.
std::string trust_store() {
  if (const char* chosen = std::getenv("SSL_CERT_FILE")) return chosen;
  const char* built_in = curl_version_info(CURLVERSION_NOW)->cainfo;
  return built_in != nullptr ? built_in : "system";
}

std::string authorities(const Settings& settings) {
  if (!settings.require_encryption) return kNoFile;
  // On a socket libpq would go ahead without TLS.
  if (settings.host.find_first_of("/@") != std::string::npos || settings.host.starts_with(',') ||
      settings.host.ends_with(',') || settings.host.find(",,") != std::string::npos) {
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
  return {.server = server.name(),
          .keywords = {{"host", settings.host.empty() ? "localhost" : settings.host},
                       {"port", settings.port},
                       {"dbname", settings.dbname},
                       {"user", mapping.user},
                       {"password", mapping.password},
                       {"sslmode", settings.require_encryption ? "verify-full" : "prefer"},
                       {"sslrootcert", authorities(settings)},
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
          .must_use_password = !mapping.superuser};
}

}  // namespace pgsink::postgres
