#include "source/sqlite/reflect.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/join.h"
#include "base/quote.h"
#include "source/sqlite/connection_rules.h"
#include "source/sqlite/definitions.h"
#include "source/sqlite/statement.h"
#include "values/ascii.h"

namespace pgsink {
namespace {

constexpr int64_t kVirtualColumn = 2;

// Why the statement cannot be prepared, where the fault lies in one definition. Trouble with the
// file itself is left for the next query to meet.
std::string flaw_in(sqlite3* db, const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  const int code = sqlite3_prepare_v2(db, sql.c_str(), -1, &statement, nullptr);
  sqlite3_finalize(statement);
  const int kind = code & 0xff;
  if (kind != SQLITE_ERROR && kind != SQLITE_AUTH && code != SQLITE_CORRUPT_VTAB) return "";
  return fmt::format("{} (in SQLite {})", sqlite3_errmsg(db), sqlite3_libversion());
}

std::string select_sql(const SourceTable& table, const std::string& columns) {
  return fmt::format("SELECT {} FROM main.{}", columns, quote_name(table.name));
}

std::string select_all_sql(const SourceTable& table) {
  return select_sql(table, join(table.columns, ", ", [](const SourceColumn& column) {
                      return quote_name(column.name);
                    }));
}

void read_origins(Snapshot& snapshot, SourceTable& table) {
  const Statement all(snapshot, select_all_sql(table));
  int index = 0;
  for (SourceColumn& column : table.columns) {
    if (const char* origin = sqlite3_column_table_name(all.handle(), index)) {
      column.origin_table = origin;
      column.origin_column = sqlite3_column_origin_name(all.handle(), index);
    }
    ++index;
  }
}

void read_columns(Snapshot& snapshot, SourceTable& table) {
  Statement columns(snapshot, "SELECT name, type, pk, hidden FROM pragma_table_xinfo(?1)");
  columns.bind(1, RawValue::of_text(table.name));
  std::map<int64_t, std::string> key;
  while (columns.step()) {
    if (columns.column(3).integer == kHiddenColumn) continue;
    if (columns.column(3).integer == kVirtualColumn) {
      std::string reason =
          flaw_in(snapshot.handle(), select_sql(table, quote_name(columns.text(0))));
      if (!reason.empty()) {
        table.unreadable_columns.push_back({columns.text(0), std::move(reason)});
        continue;
      }
    }
    table.columns.push_back({columns.text(0), columns.text(1)});
    if (const int64_t position = columns.column(2).integer) key[position] = columns.text(0);
  }
  for (const auto& [position, name] : key) table.primary_key.push_back(name);
}

// A primary key that is not the rowid has an index of its own.
bool has_key_index(Snapshot& snapshot, const SourceTable& table) {
  Statement index(snapshot, "SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk'");
  return index.bind(1, RawValue::of_text(table.name)).step();
}

bool key_uses_known_collations(Snapshot& snapshot, const SourceTable& table) {
  Statement unknown(
      snapshot,
      "SELECT 1 FROM pragma_index_list(?1) i, pragma_index_xinfo(i.name) c WHERE i.origin = 'pk'"
      " AND upper(c.coll) NOT IN ('BINARY', 'NOCASE', 'RTRIM')");
  return !unknown.bind(1, RawValue::of_text(table.name)).step();
}

void read_plain_indexes(Snapshot& snapshot, SourceTable& table) {
  for (const IndexDefinition& index : read_indexes(snapshot, table.name)) {
    // An expression has no column's name.
    const auto is_column = [&](const SourceIndex::Part& part) {
      return table.find(part.column) != nullptr;
    };
    if (std::ranges::all_of(index.parts, is_column)) table.indexes.push_back({index.parts});
  }
  // The config may key the rows by other columns.
  SourceIndex key;
  for (const std::string& column : table.primary_key) key.parts.push_back({column});
  if (!key.parts.empty()) table.indexes.push_back(std::move(key));
}

void read_rowid(Snapshot& snapshot, SourceTable& table) {
  table.key_is_rowid = table.form == SourceTable::Form::Table && table.primary_key.size() == 1 &&
                       !has_key_index(snapshot, table);
  if (table.key_is_rowid) {
    table.rowid_name = table.primary_key[0];
    int autoincrement = 0;
    sqlite3_table_column_metadata(snapshot.handle(), "main", table.name.c_str(),
                                  table.rowid_name.c_str(), nullptr, nullptr, nullptr, nullptr,
                                  &autoincrement);
    table.autoincrement = autoincrement != 0;
    return;
  }
  for (const char* spelling : {"oid", "_rowid_", "rowid"}) {
    if (table.find(spelling) == nullptr) table.rowid_name = spelling;
  }
}

// SQLite does not say why it passed over a definition, so another connection tries to parse it.
std::string syntax_error(const std::string& definition) {
  if (!ascii::is_one_of(definition.substr(0, 7), {"create "})) return "";
  sqlite3* db = nullptr;
  sqlite3_open(":memory:", &db);
  const std::unique_ptr<sqlite3, decltype(&sqlite3_close)> closer(db, sqlite3_close);
  return flaw_in(db, definition);
}

// Of a view that does not parse, SQLite may keep the part that does, so every view is checked.
void add_syntax_errors(Snapshot& snapshot, SourceSchema& schema) {
  Statement entries(
      snapshot,
      "SELECT name, type, sql FROM sqlite_schema WHERE type = 'view' OR type = 'table'"
      " AND name COLLATE NOCASE NOT IN (SELECT name FROM pragma_table_list)");
  while (entries.step()) {
    const SourceTable odd{
        .name = entries.text(0),
        .form = entries.text(1) == "view" ? SourceTable::Form::View : SourceTable::Form::Table,
        .unreadable = syntax_error(entries.text(2))};
    if (odd.unreadable.empty()) {
      if (schema.find(odd.name) == nullptr) snapshot.fail(SQLITE_CORRUPT);
      continue;
    }
    std::erase_if(schema.tables,
                  [&](const auto& table) { return same_name(table.name, odd.name); });
    schema.tables.push_back(odd);
  }
  std::ranges::sort(schema.tables, {}, &SourceTable::name);
}

// A view over a dropped table, or a module that is not installed, spoils only itself.
void read_table(Snapshot& snapshot, SourceTable& table) {
  if (table.form != SourceTable::Form::Table) {
    table.unreadable = flaw_in(snapshot.handle(), select_sql(table, "*"));
    if (!table.unreadable.empty()) return;
  }
  read_columns(snapshot, table);
  if (table.form == SourceTable::Form::View) return read_origins(snapshot, table);
  if (table.form == SourceTable::Form::Virtual) {
    table.content_table = read_content_table(snapshot, table.name);
  }
  read_plain_indexes(snapshot, table);
  table.key_is_searchable = key_uses_known_collations(snapshot, table);
  if (!table.without_rowid) return read_rowid(snapshot, table);
  // Its rows lie in the order of its key, whose collation may be the application's own.
  table.unreadable = flaw_in(snapshot.handle(), select_all_sql(table));
}

SourceSchema read_schema(Snapshot& snapshot) {
  SourceSchema schema;
  Statement tables(snapshot,
                   "SELECT name, type, wr FROM pragma_table_list WHERE schema = 'main' AND type <> "
                   "'shadow' AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' ORDER BY name");
  while (tables.step()) {
    SourceTable& table = schema.tables.emplace_back();
    table.name = tables.text(0);
    if (tables.text(1) == "view") table.form = SourceTable::Form::View;
    if (tables.text(1) == "virtual") table.form = SourceTable::Form::Virtual;
    table.without_rowid = tables.column(2).integer != 0;
    read_table(snapshot, table);
  }
  add_syntax_errors(snapshot, schema);
  return schema;
}

std::string definitions(Snapshot& snapshot) {
  std::string all;
  Statement entries(snapshot, "SELECT sql FROM sqlite_schema WHERE type <> 'trigger'");
  while (entries.step()) all.append(entries.column(0).bytes).push_back('\0');
  return all;
}

}  // namespace

std::shared_ptr<const SourceSchema> reflect(Snapshot& snapshot) {
  if (snapshot.reflected != nullptr) return snapshot.reflected;
  // The result follows from the definitions alone, so no abort or other file can make it stale.
  static std::string last_definitions;
  static std::shared_ptr<const SourceSchema> last_schema;
  std::string present = definitions(snapshot);
  if (last_schema == nullptr || present != last_definitions) {
    const bool accepted = accept_quoted_strings(snapshot.handle(), true);
    auto schema = std::make_shared<const SourceSchema>(read_schema(snapshot));
    accept_quoted_strings(snapshot.handle(), accepted);
    snapshot.require_intact();
    last_schema = std::move(schema);
    last_definitions = std::move(present);
  }
  return snapshot.reflected = last_schema;
}

}  // namespace pgsink
