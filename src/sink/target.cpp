#include "sink/target.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/join.h"
#include "base/quote.h"
#include "sink/fleet_view.h"
#include "sink/own_tables.h"
#include "sink/schema_lock.h"

namespace pgsink {
namespace {

std::string name_of(const OwnTable& own, const Settings& settings) {
  return settings.prefix() + std::string(own.suffix);
}

std::string fill_in(std::string_view sql, const std::string& table, const Settings& settings) {
  return fmt::format(
      fmt::runtime(sql), fmt::arg("table", table), fmt::arg("instance", settings.instance_column()),
      fmt::arg("tables", qualified_name(settings.schema, name_of(kStateTable, settings))),
      fmt::arg("sources", qualified_name(settings.schema, name_of(kSourcesTable, settings))));
}

std::vector<OwnColumn> missing_columns(const OwnTable& own, const std::optional<Relation>& relation,
                                       const Settings& settings) {
  std::vector<OwnColumn> missing;
  const std::string instance = settings.instance_column();
  for (const OwnColumn& column : own.columns) {
    const std::string_view name = column.name == "{instance}" ? instance : column.name;
    if (!relation || relation->column(name) == nullptr) missing.push_back(column);
  }
  return missing;
}

bool lacks_first_format(const std::vector<OwnColumn>& missing) {
  return std::ranges::count(missing, 1, &OwnColumn::since) > 0;
}

void complete(const Target& target, const OwnTable& own, const std::string& name) {
  const Settings& settings = target.settings();
  const std::optional<Relation> relation = target.find(name);
  const std::vector<OwnColumn> missing = missing_columns(own, relation, settings);
  if (missing.empty()) return;
  const std::string columns = join(missing, ", ", [&](const OwnColumn& column) {
    return fmt::format("{}{} {}", relation ? "ADD COLUMN " : "", column.name, column.definition);
  });
  std::string ddl =
      relation ? "ALTER TABLE {table} " + columns
               : fmt::format("CREATE TABLE {{table}} ({}, PRIMARY KEY ({}))", columns, own.key);
  if (lacks_first_format(missing)) ddl += fmt::format("; {}", own.finish);
  for (const OwnColumn& column : missing) ddl += fmt::format("; {}", column.finish);
  if (!relation) create_schema(settings.schema);
  // Whoever could use the older tables must be able to use one that a later release adds.
  const Oid creator = target.sources ? target.sources->role : store().session().user;
  Query(fill_in(ddl, qualified_name(settings.schema, name), settings))
      .as(relation ? relation->role : creator)
      .once()
      .run();
}

const std::pair<std::optional<Relation> Target::*, const OwnTable*> kOwnTables[] = {
    {&Target::sources, &kSourcesTable}, {&Target::tables, &kStateTable},
    {&Target::digests, &kDigestsTable}, {&Target::quarantine, &kQuarantineTable},
    {&Target::history, &kHistoryTable}, {&Target::files, &kFilesTable}};

auto own_tables(const Settings& settings) {
  return std::span(kOwnTables, std::size(kOwnTables) - (settings.databases.empty() ? 1 : 0));
}

void add_comment(const Relation& table, const OwnTable& own) {
  const bool lacks_one =
      table
          .query(
              "SELECT FROM pg_class WHERE oid = $1::oid AND pg_has_role(relowner, 'USAGE') AND "
              "obj_description(oid, 'pg_class') IS NULL")
          .integer(table.oid)
          .finds_row();
  if (!lacks_one) return;
  table
      .query(fmt::format("COMMENT ON TABLE {} IS {}", table.name,
                         quote_literal(fmt::format("pgsink: {}", own.comment))))
      .once()
      .run();
}

}  // namespace

void create_schema(const std::string& schema) {
  // CREATE SCHEMA IF NOT EXISTS would need the right to create one even when it exists.
  if (!Query("SELECT FROM pg_namespace WHERE nspname = $1").text(schema).finds_row()) {
    Query("CREATE SCHEMA IF NOT EXISTS " + quote_name(schema)).once().run();
  }
}

Target::Target(const Server& server, Intent intent) : server_(server) {
  for (const auto& [member, own] : own_tables(settings())) {
    std::optional<Relation> relation = find(name_of(*own, settings()));
    const std::vector<OwnColumn> missing = missing_columns(*own, relation, settings());
    is_complete_ &= missing.empty();
    if (!lacks_first_format(missing)) this->*member = std::move(relation);
  }
  if (intent == Intent::Write) open_for_writing();
}

Target::Target(const Target& other, const Server& of_file)
    : server_(of_file), intent_(other.intent_), is_complete_(other.is_complete_) {
  for (const auto& [member, own] : kOwnTables) this->*member = other.*member;
}

void Target::open_for_writing() {
  if (store().session().read_only) {
    throw Error(sqlstate::kReadOnlyTransaction,
                fmt::format("cannot write the target of server \"{}\" in a read-only transaction",
                            server_.name()),
                "Run it on the primary, in a read-write transaction.");
  }
  intent_ = Intent::Write;
  if (std::exchange(is_complete_, true)) return;
  for (const auto& [member, own] : own_tables(settings())) {
    if (missing_columns(*own, this->*member, settings()).empty()) continue;
    lock_schema(settings());
    complete(*this, *own, name_of(*own, settings()));
    this->*member = find(name_of(*own, settings()));
    if (member == &Target::sources) create_fleet_view(*this);
  }
  for (const auto& [member, own] : own_tables(settings())) add_comment(*(this->*member), *own);
}

Query Target::query(const std::optional<Relation>& own, std::string_view sql) const {
  return own.value().query(fill_in(sql, own->name, settings()));
}

Query Target::query(const std::optional<Relation>& own, std::string_view sql,
                    const std::string& table) const {
  Query statement = query(own, sql);
  statement.text(settings().instance).text(table);
  return statement;
}

}  // namespace pgsink
