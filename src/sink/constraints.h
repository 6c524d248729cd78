#pragma once

#include <vector>

#include "sink/table.h"

// What a table's constraints, indexes and triggers mean for those who write to it.
namespace pgsink {

// Whether nothing but the key can tell in which order rows were written.
bool ignores_order(const TargetTable& table);

// The planned columns on which a unique or exclusion index besides the key may depend.
std::vector<size_t> constrained_columns(const TargetTable& table);

// Whether a foreign key passes new values of the table's rows on to other rows.
bool cascades_updates(const TargetTable& table);

// A deferred check would fail at commit, when no row can be set aside any more.
void check_constraints_at_once(const TargetTable& table);

// Whether an error from a write was caused by the row, and not by the table or the session.
bool is_fault_of_row(const TargetTable& table, const StoreError& error);

// Whether the error comes of a cancel, a lock or the connection, rather than of the statement.
bool is_interruption(const Error& error);

}  // namespace pgsink
