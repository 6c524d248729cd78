#pragma once

#include <chrono>
#include <string>

#include "base/libpq_link.h"

// target.dsn, which may hold a password. Nothing here repeats it in an error.
namespace pgsink::remote {

// Throws where libpq cannot read `dsn`, or would take a piece of the password for something else.
void check_dsn(const std::string& dsn);

// An empty `dsn` leaves all to the PG* variables.
LibpqConnection connect(const std::string& dsn);

// Whether the server runs, though it may refuse a connection.
bool is_alive(const std::string& dsn);

// How long the server may be silent: the connection's tcp_user_timeout, or else a minute.
std::chrono::milliseconds silence_limit(pg_conn* connection);

// Whether a pooler stands between, given what the server says is the session's process id.
bool is_pooled(pg_conn* connection, int backend_pid);

// Asks the server to stop the connection's statement.
void cancel(pg_conn* connection);

// The first line of one of libpq's messages.
std::string first_line(std::string_view message);

}  // namespace pgsink::remote
