#include "source/sqlite/reflect.h"

#include <map>

#include "source/sqlite/statement.h"

namespace pgsink {
namespace {

constexpr int64_t kHiddenColumn = 1;

void read_columns(Snapshot& snapshot, SourceTable& table) {
  Statement columns(snapshot, "SELECT name, type, pk, hidden FROM pragma_table_xinfo(?1)");
  columns.bind(1, RawValue::of_text(table.name));
  std::map<int64_t, std::string> key;
  while (columns.step()) {
    if (columns.column(3).integer == kHiddenColumn) continue;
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
    try {
      read_columns(snapshot, table);
    } catch (const Error& error) {
      // A view over a dropped table, or a module that is not installed, spoils only itself.
      if (error.sqlstate != sqlstate::kDataException) throw;
      table.unreadable = error.message.substr(error.message.rfind("\": ") + 3);
      continue;
    }
    table.key_is_searchable = key_uses_known_collations(snapshot, table);
    if (table.form != SourceTable::Form::View && !table.without_rowid) read_rowid(snapshot, table);
  }
  return schema;
}

std::string definitions(Snapshot& snapshot) {
  std::string all;
  Statement entries(snapshot, "SELECT sql FROM sqlite_schema WHERE type IN ('table', 'view')");
  while (entries.step()) all.append(entries.column(0).bytes).push_back('\0');
  return all;
}

}  // namespace

std::shared_ptr<const SourceSchema> reflect(Snapshot& snapshot) {
  // The result follows from the definitions alone, so no abort or other file can make it stale.
  static std::string last_definitions;
  static std::shared_ptr<const SourceSchema> last_schema;
  std::string present = definitions(snapshot);
  if (last_schema == nullptr || present != last_definitions) {
    auto schema = std::make_shared<const SourceSchema>(read_schema(snapshot));
    snapshot.require_intact();
    last_schema = std::move(schema);
    last_definitions = std::move(present);
  }
  return last_schema;
}

}  // namespace pgsink
