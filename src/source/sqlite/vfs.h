#pragma once

struct sqlite3;

// The VFS through which pgsink reads a source. It never creates, writes or deletes a file beside
// it. Where -wal or -shm is missing, it stands in for them.
namespace pgsink {

// Registers it on first use.
const char* read_only_vfs();

// True when the connection reads a WAL database without its -shm, so that no lock keeps a writer
// that starts later from checkpointing under it.
bool reads_without_shm(sqlite3* connection);

// True when another process keeps the -shm up to date.
bool shares_shm(sqlite3* connection);

}  // namespace pgsink
