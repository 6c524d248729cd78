#pragma once

#include <functional>
#include <string_view>

struct sqlite3;

namespace pgsink {

// Limits what a file's schema can make a new connection do. Call it before the first statement.
// A definition that this SQLite cannot parse is then left out of the schema; reflect() reports it.
void restrict_connection(sqlite3* db);

// Views may write strings in double quotes. Without this, a quoted name that is no column is an
// error. Returns the earlier setting. A change aborts every running statement of the connection.
bool accept_quoted_strings(sqlite3* db, bool accept);

// While it lives, a statement that is being prepared reads NULL in place of each column for which
// `hides` returns true. The function must not throw.
class ColumnMask {
 public:
  using Hides = std::function<bool(std::string_view table, std::string_view column)>;

  ColumnMask(sqlite3* db, Hides hides);
  ~ColumnMask();
  ColumnMask(const ColumnMask&) = delete;
  ColumnMask& operator=(const ColumnMask&) = delete;

 private:
  sqlite3* db_;
  Hides hides_;
};

}  // namespace pgsink
