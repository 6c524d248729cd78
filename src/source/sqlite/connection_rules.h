#pragma once

struct sqlite3;

namespace pgsink {

// Limits what a file's schema can make a new connection do. Call it before the first statement.
void restrict_connection(sqlite3* db);

}  // namespace pgsink
