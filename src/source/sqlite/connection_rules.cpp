#include "source/sqlite/connection_rules.h"

#include <sqlite3.h>

#include <new>
#include <set>
#include <string>

#include "values/ascii.h"

// SQLite's own guard, trusted_schema = off, bars whatever is not marked as innocuous. Before 3.42
// that includes JSON and full-text search, so that one index on json_extract() makes a whole file
// "malformed". An authorizer draws the line instead. It does not see indexes and generated columns,
// but those can call only deterministic functions, and never one that is marked as direct-only.
namespace pgsink {
namespace {

using Names = std::set<std::string, std::less<>>;

// Another library in this process may add functions to every connection, so the list is of those
// that are allowed.
Names list_harmless_functions() {
  Names names{"match", "bm25", "highlight", "snippet", "offsets", "matchinfo"};
  const std::string query =
      "SELECT name FROM pragma_function_list WHERE name LIKE 'json%' OR name LIKE '->%' OR flags "
      "& " +
      std::to_string(SQLITE_INNOCUOUS);
  const auto add = [](void* list, int, char** row, char**) {
    static_cast<Names*>(list)->emplace(row[0]);
    return 0;
  };
  sqlite3* db = nullptr;
  sqlite3_open(":memory:", &db);
  const int code = sqlite3_exec(db, query.c_str(), add, &names, nullptr);
  sqlite3_close(db);
  if (code == SQLITE_NOMEM) throw std::bad_alloc();
  return names;
}

const Names& harmless_functions() {
  static const Names names = list_harmless_functions();
  return names;
}

// pgsink's own functions are direct-only, so SQLite itself keeps them from the schema.
bool may_call(std::string_view function) {
  return function.starts_with("pgsink_") || harmless_functions().contains(function);
}

// A pragma can tell the file's path or do work. SQLite names no view for a read of no column.
bool is_pragma_in_view(std::string_view table, std::string_view column, const char* view) {
  return (view != nullptr || column.empty()) && ascii::is_one_of(table.substr(0, 7), {"pragma_"});
}

int authorize(void* mask, int action, const char* table, const char* name, const char* /*schema*/,
              const char* view) noexcept {
  if (action == SQLITE_FUNCTION) return may_call(name) ? SQLITE_OK : SQLITE_DENY;
  if (action != SQLITE_READ) return SQLITE_OK;
  if (is_pragma_in_view(table, name, view)) return SQLITE_DENY;
  const auto* hides = static_cast<const ColumnMask::Hides*>(mask);
  return hides != nullptr && (*hides)(table, name) ? SQLITE_IGNORE : SQLITE_OK;
}

}  // namespace

void restrict_connection(sqlite3* db) {
  sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, nullptr);
  sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, nullptr);
  sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0);
  accept_quoted_strings(db, false);
  // In defensive mode, all that this does is to pass over a definition that does not parse.
  sqlite3_db_config(db, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);

  // These modules read nothing but the file, and dbstat is direct-only.
  const char* modules[] = {"fts3",      "fts4",    "fts4aux", "fts5",      "fts5vocab", "rtree",
                           "rtree_i32", "geopoly", "dbstat",  "json_each", "json_tree", nullptr};
  sqlite3_drop_modules(db, modules);
  harmless_functions();  // Listing them can throw, which the authorizer must not.
  sqlite3_set_authorizer(db, authorize, nullptr);
  sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 1, nullptr);
}

bool accept_quoted_strings(sqlite3* db, bool accept) {
  int earlier = 0;
  sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DML, -1, &earlier);
  sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DML, accept ? 1 : 0, nullptr);
  return earlier != 0;
}

ColumnMask::ColumnMask(sqlite3* db, Hides hides) : db_(db), hides_(std::move(hides)) {
  sqlite3_set_authorizer(db_, authorize, &hides_);
}

ColumnMask::~ColumnMask() { sqlite3_set_authorizer(db_, authorize, nullptr); }

}  // namespace pgsink
