#pragma once

#include <cstdint>
#include <optional>

#include "sink/table.h"

// Statements about all of an instance's rows in a table, which are the same in every store.
namespace pgsink {

// Finds one row, unless the table is empty.
Query first_row_query(const TargetTable& table);
bool is_empty(const TargetTable& table);
int64_t count_unmarked(const TargetTable& table);
// For a table keyed by one integer.
std::optional<int64_t> highest_key(const TargetTable& table);

enum class WhichRows { All, Unsettled };

// Passes the key columns of each unmarked row, and then the same again with text in UTF-8.
void each_key(const TargetTable& table, WhichRows which, const Query::Receiver& receiver);

// Lets each_key() find the unsettled rows without reading the others, where rights allow.
void index_unsettled_rows(const TargetTable& table);

// Deletes or marks every row, as the policy says. Returns how many.
uint64_t remove_all(const TargetTable& table, Instant now);

}  // namespace pgsink
