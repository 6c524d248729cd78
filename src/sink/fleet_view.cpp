#include "sink/fleet_view.h"

#include <fmt/core.h>

namespace pgsink {
namespace {

// last_pass_at is by the host's clock. Rows that release 1.0 wrote have no contact and no offset.
constexpr std::string_view kDefinition = R"(
  SELECT {instance}, server, coalesce(last_contact_at, last_pass_at) AS last_contact_at,
         last_pass_at + clock_offset AS last_pass_at,
         clock_timestamp() - (last_pass_at + clock_offset) AS lag,
         last_error, halt, rows_quarantined_total
  FROM {table})";

std::string view_name(const Settings& settings) {
  return qualified_name(settings.schema, settings.prefix() + "_fleet");
}

}  // namespace

void create_fleet_view(const Target& target) {
  const std::string name = view_name(target.settings());
  if (Query("SELECT WHERE to_regclass($1) IS NOT NULL").text(name).finds_row()) return;
  const Relation& sources = target.sources.value();
  const std::string definition =
      fmt::format(kDefinition, fmt::arg("table", sources.name),
                  fmt::arg("instance", target.settings().instance_column()));
  sources
      .query(
          fmt::format("CREATE VIEW {0} AS {1}; COMMENT ON VIEW {0} IS 'pgsink: When each instance"
                      " last made contact, how far behind its rows are, and why it fails'",
                      name, definition))
      .once()
      .run();
}

std::optional<std::string> drop_fleet_view_sql(const Target& target) {
  const std::string name = view_name(target.settings());
  if (!Query("SELECT FROM pg_class WHERE oid = to_regclass($1) AND relkind = 'v'")
           .text(name)
           .finds_row()) {
    return std::nullopt;
  }
  return "DROP VIEW " + name;
}

}  // namespace pgsink
