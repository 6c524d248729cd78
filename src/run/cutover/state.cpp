#include "run/cutover/state.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/join.h"
#include "base/quote.h"
#include "run/runtime.h"
#include "sink/fleet_view.h"
#include "sink/source_state.h"

namespace pgsink::cutover {
namespace {

// Finds pgsink's own tables in the schema, and skips a replicated table with a name like theirs.
std::vector<std::string> own_tables(const Settings& settings, const Plan& plan) {
  std::vector<std::string> names;
  Query(
      "SELECT relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
      " JOIN pg_attribute ON attrelid = c.oid WHERE nspname = $1::name AND relkind = 'r'"
      " AND attname = $2::name AND relname ~ ('^' || $3 || '_(sync_[a-z]+|quarantine)$') ORDER BY "
      "1")
      .text(settings.schema)
      .text(settings.instance_column())
      .text(settings.prefix())
      .run([&](RowView row) {
        if (std::ranges::count(plan.tables, row.bytes(0), &TablePlan::name) == 0) {
          names.push_back(row.text(0));
        }
      });
  return names;
}

std::string own_rows(const Relation& own, const Settings& settings, const Plan& plan) {
  if (own.column("server") != nullptr) return "server = " + quote_literal(settings.server);
  std::string of_instance =
      fmt::format("{} IN ('', {})", settings.instance_column(), quote_literal(settings.instance));
  if (own.column("table_name") == nullptr) return of_instance;
  return fmt::format(
      "{} AND table_name = ANY (ARRAY[{}]::text[])", of_instance,
      join(plan.tables, ", ", [](const TablePlan& table) { return quote_literal(table.name); }));
}

}  // namespace

void lock_state(const Server& server) {
  const Target target(server, Intent::Read);
  if (!target.sources) return;
  runtime().ask_to_give_way(server);
  target.query(target.sources, "LOCK TABLE {table}").once().run();
}

void remove_state(const Target& target, const Plan& plan, bool dry_run, std::vector<Step>& steps) {
  const Settings& settings = target.settings();
  const bool is_shared = target.query(target.sources, "SELECT FROM {table} WHERE server <> $1")
                             .text(settings.server)
                             .finds_row();
  if (const auto drop_view = is_shared ? std::nullopt : drop_fleet_view_sql(target)) {
    if (!dry_run) target.sources->query(*drop_view).once().run();
    steps.push_back({"", false, *drop_view});
  }
  for (const std::string& name : own_tables(settings, plan)) {
    const Relation own = target.find(name).value();
    std::string statement =
        is_shared ? fmt::format("DELETE FROM {} WHERE {}", own.name, own_rows(own, settings, plan))
                  : "DROP TABLE " + own.name;
    if (target.server().is_own() && own.oid == target.sources.value().oid) {
      statement = fmt::format("UPDATE {} SET halt = {} WHERE {}", own.name,
                              quote_literal(kCutOverHalt), own_rows(own, settings, plan));
    }
    if (!dry_run) own.query(statement).once().run();
    steps.push_back({name, false, statement});
  }
  if (target.server().is_own()) return;
  const std::string statement = fmt::format(
      "ALTER SERVER {} VERSION {}", quote_name(settings.server), quote_literal(Server::kCutOver));
  if (!dry_run) Query(statement).once().run();
  steps.push_back({"", false, statement});
  if (!dry_run) runtime().wake_followers_at_commit();
}

}  // namespace pgsink::cutover
