#pragma once

#include "source/sqlite/file/page_cache.h"

struct sqlite3;

namespace pgsink {

// Sets SQLite up for this process, once, and returns the name of our VFS. Call it before any file
// of a source is opened.
const char* start_sqlite();

// Opens a SQLite connection that reads whichever image `pages` has, and touches no file of the
// source itself. To SQLite the image is a read-only database without a WAL or a journal. Returns
// SQLite's result code. `pages` must outlive the connection.
int open_connection(PageCache& pages, sqlite3** connection);

}  // namespace pgsink
