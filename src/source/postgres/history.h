#pragma once

#include "source/postgres/capture.h"

// The stream does not carry DDL. pgsink finds it by comparing a table's definition with the one
// that it stored at the last look, and notes by which LSN each change had happened.
namespace pgsink::postgres {

// An LSN that every change still to be applied lies after.
inline constexpr Lsn kLongAgo = 1;

// False if another table has taken the name.
inline bool is_same_table(const SourceRelation& before, const SourceRelation& now) {
  return before.oid == now.oid;
}

// What `column` of `now` was before: by number in the same table, and by name in another.
const Attribute* predecessor(const SourceRelation& before, const SourceRelation& now,
                             const Attribute& column);

// Gives `now` the history of `before`, and adds their differences, all of which had been committed
// by `seen_by`.
void inherit_history(const SourceRelation& before, SourceRelation& now, Lsn seen_by);

// Once the table has been compared, no change from before its last DDL is left to apply.
void settle_history(SourceRelation& table);

// Whether DDL may have changed rows, which the stream does not tell.
bool has_unsent_changes(const CapturedTable& before, const CapturedTable& now);

// Whether a plan for the first still holds for the second.
bool is_unaltered(const SourceRelation& planned, const SourceRelation& now);

// The numbers of the key's columns, in ascending order.
std::vector<int32_t> key_numbers(const SourceRelation& table);

}  // namespace pgsink::postgres
